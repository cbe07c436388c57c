//! Folders of photographs: reading them, and writing them with `driftwise corrupt`.

use std::fs;
use std::path::Path;

use driftwise_data::{ImagePreprocessing, decode_image, imagenet_ids};
use image::{ImageFormat, Rgba, RgbaImage};
use serde_json::{Value, json};

use crate::support::*;

const TEN_CLASSES: &str = "--model {fixtures}/tiny-colour.safetensors --method source";

fn stripes(width: u32, height: u32) -> Vec<u8> {
    png(width, height, |x, y| [(x * 9) as u8, (y * 7) as u8, (x * y) as u8])
}

fn run_in(folder: &Path, words: &str) -> (Value, Vec<Value>) {
    let result = json_of(
        driftwise(&format!("run --json --order file --predictions out.jsonl {words}")).current_dir(folder),
    );
    (result, json_lines(&folder.join("out.jsonl")))
}

#[test]
fn class_folders_are_read_as_people_keep_them() {
    let folder = tempfile::tempdir().unwrap();
    for name in [
        "test/7/a.PNG",
        "test/2/more/b.png",
        "test/loose.png",
        "test/2/.hidden.png",
        "test/__MACOSX/2/b.png",
        "train/3/c.png",
    ] {
        write(folder.path().join("d").join(name), &stripes(40, 30));
    }
    for name in ["Thumbs.db", "photo.heic"] {
        write(folder.path().join("d/test/7").join(name), b"other");
    }
    let (result, lines) = run_in(folder.path(), &format!("--data d {TEN_CLASSES}"));
    assert_eq!(lines.iter().map(|line| line["label"].as_u64()).collect::<Vec<_>>(), [Some(2), Some(7), None]);
    let notes = result["notes"].to_string();
    assert!(notes.contains("photo.heic") && notes.contains("1 images are in no class folder"), "{notes}");
    assert_eq!(run_in(folder.path(), &format!("--data d --split train {TEN_CLASSES}")).1[0]["label"], 3);

    let mut jpeg = std::io::Cursor::new(Vec::new());
    image::load_from_memory(&stripes(64, 64)).unwrap().write_to(&mut jpeg, ImageFormat::Jpeg).unwrap();
    write(folder.path().join("d/train/3/cut.jpg"), &jpeg.get_ref()[..jpeg.get_ref().len() - 40]);
    write(folder.path().join("d/test/cat/d.png"), &stripes(9, 9));
    let refusal = |split| {
        refusal_of(driftwise(&format!("run --data d --split {split} {TEN_CLASSES}")).current_dir(&folder))
    };
    assert!(refusal("train").contains("cut.jpg: not a readable image"));
    assert!(refusal("test").contains("`cat` is not a class"));
}

#[test]
fn a_large_photograph_is_scaled_by_its_short_side_and_cropped_to_its_middle() {
    // Halved to 384 × 256, of which columns 80 to 303 and rows 16 to 239 are kept.
    let marked = png(768, 512, |x, y| {
        [u8::from((160..608).contains(&x)) * 200, u8::from((32..480).contains(&y)) * 200, (y / 2) as u8]
    });
    let image = ImagePreprocessing::new(224, 3).fit(&marked).unwrap();
    let pixels: Vec<_> = image.rgb().collect();
    assert_eq!(
        (pixels[0], pixels[225], pixels[224 * 224 - 1]),
        ([175, 175, 16], [200, 200, 17], [175, 175, 239])
    );
}

#[test]
fn imagenet_c_takes_the_papers_list_when_it_is_whole_and_says_when_it_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let mut weights = checkpoint(fixture("networks/timm/model.safetensors"));
    for (name, shape) in [("fc.weight", vec![1000, 8]), ("fc.bias", vec![1000])] {
        let array = weights.tensors.get_mut(name).unwrap();
        (array.values, array.shape) = (vec![0.0; shape.iter().product()], shape);
    }
    write(
        folder.path().join("m.safetensors"),
        &weights.to_safetensors(driftwise_engine::model::Storage::Float32).unwrap(),
    );
    let (level, ids, image) = (folder.path().join("imagenet-c/fog/3"), imagenet_ids(), stripes(4, 4));
    let list = fs::read_to_string(in_repository("native/src/store/imagenet_c_list.txt")).unwrap();
    for (class, number) in list.lines().chain(["0 99999"]).filter_map(|line| line.split_once(' ')) {
        write(
            level
                .join(ids[class.parse::<usize>().unwrap()])
                .join(format!("ILSVRC2012_val_{number:0>8}.JPEG")),
            &image,
        );
    }
    let run = "--data imagenet-c --model m.safetensors --method source --limit 2 --shift";
    let command = |more: &str| {
        let mut command = driftwise(&format!("run --json --order file --predictions out.jsonl {run} {more}"));
        command.current_dir(&folder).env("DRIFTWISE_DATA", folder.path());
        command
    };
    let result = json_of(&mut command("all:3"));
    // The list begins with a valley and a beer glass.
    let labels: Vec<_> =
        json_lines(&folder.path().join("out.jsonl")).into_iter().map(|line| line["label"].clone()).collect();
    assert_eq!((labels, &result["config"]["split"]), (vec![json!(979), json!(441)], &json!("papers")));
    assert!(result["notes"].to_string().contains("2 of 5000"));
    assert!(refusal_of(&mut command("fog:5")).contains("the severities of fog there are [3]"));

    fs::remove_file(level.join("n09468604/ILSVRC2012_val_00015253.JPEG")).unwrap();
    assert!(json_of(&mut command("fog:3"))["notes"].to_string().contains("not the papers' list"));
    assert!(refusal_of(&mut command("fog:3 --split papers")).contains("ILSVRC2012_val_00015253.JPEG"));
}

#[test]
fn what_corrupt_writes_reads_back_as_what_run_generates() {
    let folder = tempfile::tempdir().unwrap();
    for (name, size) in [("1/a.png", 28), ("1/b.png", 50), ("4/c.png", 33)] {
        write(folder.path().join("clean").join(name), &stripes(size, 28));
    }
    let stream = |data: &str, more: &str| {
        run_in(folder.path(), &format!("--data {data} {TEN_CLASSES} --probabilities {more}")).1
    };
    stdout_of(
        driftwise("corrupt --data clean --side 28 --shift snow,spatter:2 --seed 4 --out copies")
            .current_dir(&folder),
    );
    assert_eq!(stream("copies", "--shift snow:3"), stream("clean", "--shift snow:3 --seed 4"));
    assert_eq!(stream("copies", "--shift spatter:2"), stream("clean", "--shift spatter:2 --seed 4"));
    stdout_of(
        driftwise("corrupt --data clean --side 28 --shift snow,fog --seed 4 --layout cifar-c --out arrays")
            .current_dir(&folder),
    );
    assert_eq!(stream("arrays", "--shift snow:3"), stream("copies", "--shift snow:3"));

    // Every image comes once under each stored corruption.
    let mut rows: Vec<_> =
        stream("arrays", "--scenario mixed").iter().map(|line| line["index"].as_u64().unwrap()).collect();
    rows.sort();
    assert_eq!(rows, [0, 0, 1, 1, 2, 2]);
}

#[test]
fn copies_keep_their_size_and_transparency_and_a_failure_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join("in/a.jpg"), &stripes(5, 5));
    RgbaImage::from_fn(70, 11, |x, _| Rgba([90, 90, 90, x as u8]))
        .save(folder.path().join("in/a.png"))
        .unwrap();
    let corrupt = |out: &str| {
        let mut command = driftwise(&format!("corrupt --data in --shift frost:5,brightness:1 --out {out}"));
        command.current_dir(&folder).env_remove("DRIFTWISE_DATA").env("DRIFTWISE_CACHE", folder.path());
        command
    };
    assert!(String::from_utf8_lossy(&corrupt("out").output().unwrap().stderr).contains("generated texture"));
    let read = |name: &str| decode_image(&fs::read(folder.path().join(name)).unwrap(), None).unwrap();
    let copy = read("out/brightness/1/a.2.png");
    // A large image gains a tenth of 255.
    assert_eq!((copy.width, copy.height, &copy.pixels[8..12]), (70, 11, &[115, 115, 115, 2][..]));
    assert_eq!(read("out/frost/5/a.png").width, 5);

    stdout_of(&mut corrupt("sheet.png"));
    let sheet = read("sheet.png");
    assert_eq!((sheet.width, sheet.height), (152 + 4 * 132, 2 * 144 + 4));

    write(folder.path().join("in/z.png"), b"no image");
    assert!(refusal_of(&mut corrupt("other")).contains("z.png"));
    assert_eq!(fs::read_dir(folder.path().join("other")).unwrap().count(), 0);
}
