//! Reads CIFAR-10-C and -100-C, which have a `.npy` file for each corruption with its five severities in
//! turn. Images are read one at a time, so the 3 GB of a set never sit in memory.

use std::cell::RefCell;
use std::io::{self, Read, Seek, SeekFrom};
use std::rc::Rc;

use driftwise_protocol::{Image, Input};
use npyz::{NpyFile, NpyHeader, Order};

use crate::limits::{LONGEST_NPY_HEADER, MOST_ROWS};
use crate::stored::Stored;
use crate::{CifarKind, Dataset, Error, Label, Result, Rows, bail};

const SEVERITIES: usize = 5;

pub trait Seekable: Read + Seek {}

impl<T: Read + Seek> Seekable for T {}

type Opener = Box<dyn Fn(&str) -> io::Result<Box<dyn Seekable>>>;

pub struct CorruptedFolder {
    names: Vec<String>,
    labels: Rc<[usize]>,
    open: Opener,
}

impl CorruptedFolder {
    /// Reads the labels. `names` lists the folder's files without `.npy`, and `open` opens one by name.
    pub fn new(mut names: Vec<String>, open: Opener) -> Result<Self> {
        let refuse = |error| Error::Data(format!("labels.npy can't be read: {error}"));
        let labels = open("labels").and_then(|mut file| integers(&mut *file)).map_err(refuse)?;
        if labels.is_empty()
            || !labels.len().is_multiple_of(SEVERITIES)
            || labels.iter().any(|label| *label >= 100)
        {
            bail!("labels.npy must hold a label from 0 to 99 for each image at each of 5 severities");
        }
        names.retain(|name| name != "labels");
        Ok(Self { names, labels: labels.into(), open })
    }

    fn rows(&self, name: &str, level: usize) -> Result<Rc<dyn Rows>> {
        let refuse = |why: String| Error::Data(format!("{name}.npy {why}"));
        let unreadable = |error| refuse(format!("can't be read: {error}"));
        let mut file = (self.open)(name).map_err(unreadable)?;
        let header = read_header(&mut *file).map_err(unreadable)?;
        let is_bytes =
            header.dtype().descr().trim_matches('\'').ends_with("u1") && header.order() == Order::C;
        let (height, width) = match *header.shape() {
            [rows, height @ 1..=4096, width @ 1..=4096, 3]
                if is_bytes && rows == self.labels.len() as u64 =>
            {
                (height, width)
            }
            ref shape => {
                let (found, rows) = (header.dtype().descr(), self.labels.len());
                return Err(refuse(format!(
                    "is {found} of shape {shape:?}, but must be uint8 of shape [{rows}, height, width, 3] in C order"
                )));
            }
        };
        let start = file.stream_position().map_err(unreadable)?;
        let (found, needed) = (file.seek(SeekFrom::End(0)).map_err(unreadable)?, start + header.len());
        if found < needed {
            return Err(refuse(format!(
                "has {found} of its {needed} bytes; it is cut short, so get it again"
            )));
        }
        Ok(Rc::new(SeverityRows {
            name: name.to_owned(),
            file: RefCell::new(file),
            start,
            first_row: (level - 1) * (self.labels.len() / SEVERITIES),
            labels: Rc::clone(&self.labels),
            height: height as usize,
            width: width as usize,
        }))
    }
}

/// Bounds the header first: `npyz` accepts any length, and each level of nesting doubles its time.
fn read_header(file: &mut dyn Seekable) -> io::Result<NpyHeader> {
    let mut start = Vec::new();
    file.take(LONGEST_NPY_HEADER as u64 + 12).read_to_end(&mut start)?;
    let (length, text) = match start.get(6..) {
        Some([1, _, low, high, text @ ..]) => (u16::from_le_bytes([*low, *high]).into(), text),
        Some([_, _, a, b, c, d, text @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]) as usize, text),
        _ => (0, &[][..]),
    };
    let brackets = text.iter().take(length).filter(|byte| b"([{".contains(byte)).count();
    if length > LONGEST_NPY_HEADER || brackets > 2 {
        return Err(io::Error::other("its header is not that of a plain array; save it with numpy.save"));
    }
    file.rewind()?;
    NpyHeader::from_reader(file)
}

/// Reads labels of any integer type, since the published sets differ in theirs.
fn integers(file: &mut dyn Seekable) -> io::Result<Vec<usize>> {
    type Labels = Option<io::Result<Vec<usize>>>;
    fn as_type<T: npyz::Deserialize + TryInto<usize>>(header: &NpyHeader, file: &mut dyn Seekable) -> Labels {
        let values = NpyFile::with_header(header.clone(), file).data::<T>().ok()?;
        Some(values.map(|value| Ok(value?.try_into().unwrap_or(usize::MAX))).collect())
    }
    let header = read_header(file)?;
    if header.len() > MOST_ROWS as u64 {
        return Err(io::Error::other(format!("it has over {MOST_ROWS} labels; split the data")));
    }
    let dtype = header.dtype().descr();
    let readers = [
        as_type::<u8>,
        as_type::<i8>,
        as_type::<u16>,
        as_type::<i16>,
        as_type::<u32>,
        as_type::<i32>,
        as_type::<u64>,
        as_type::<i64>,
    ];
    readers
        .iter()
        .find_map(|read| read(&header, file))
        .unwrap_or_else(|| Err(io::Error::other(format!("it holds {dtype}, not integers"))))
}

struct SeverityRows {
    name: String,
    file: RefCell<Box<dyn Seekable>>,
    start: u64,
    first_row: usize,
    labels: Rc<[usize]>,
    height: usize,
    width: usize,
}

impl Rows for SeverityRows {
    fn count(&self) -> usize {
        self.labels.len() / SEVERITIES
    }

    fn input(&self, row: usize) -> Result<Input> {
        let (row, mut pixels) = (self.first_row + row, vec![0; self.height * self.width * 3]);
        let mut file = self.file.borrow_mut();
        file.seek(SeekFrom::Start(self.start + row as u64 * pixels.len() as u64))
            .and_then(|_| file.read_exact(&mut pixels))
            .map_err(|error| Error::Data(format!("{}.npy, image {row}: {error}", self.name)))?;
        Ok(Input::Image(Image { width: self.width, height: self.height, channels: 3, pixels }))
    }

    fn label(&self, row: usize) -> Option<Label> {
        Some(Label::of(self.labels[self.first_row + row]))
    }
}

impl Dataset {
    #[doc(hidden)]
    pub fn from_corrupted_folder(folder: CorruptedFolder) -> Result<Self> {
        let names = folder.names.clone();
        let Some(first) = names.first().cloned() else {
            bail!("there is no corruption's .npy file beside labels.npy");
        };
        let kind =
            if folder.labels.iter().all(|label| *label < 10) { CifarKind::Ten } else { CifarKind::Hundred };
        let open = Box::new(move |name: &str, level| folder.rows(name, level));
        Self::of_stored(Stored { names, open }, (&first, SEVERITIES), kind.classes())
    }
}
