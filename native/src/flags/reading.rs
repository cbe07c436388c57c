//! The flags that say what a user's files do not: how their data is read, and how their image model reads it.

use driftwise_engine::{Config, Preprocessing};

use super::numbers::{bits, count};
use super::replace;

#[derive(clap::Args)]
pub struct ReadingFlags {
    /// The column of a table that holds the text [default: found by its name or its cells]
    #[arg(long, value_name = "NAME")]
    text_column: Option<String>,
    /// The column that holds the labels, or `none` [default: found likewise]
    #[arg(long, value_name = "NAME")]
    label_column: Option<String>,
    /// What the labels mean, as in 0=positive,1=negative,2=none. `sorted` numbers them in sorted order, and `as-is` vouches for them
    #[arg(long, value_name = "LABEL=CLASS,...", allow_hyphen_values = true)]
    label_map: Option<String>,
    /// The encoding of a text file, such as windows-1251 [default: detected]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The sheet of a workbook [default: the only one that holds texts]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Leave out rows and images that can't be read, and list them
    #[arg(long)]
    skip_bad: bool,
}

impl ReadingFlags {
    pub fn apply(&self, config: &mut Config) {
        replace(&mut config.text_column, &self.text_column);
        replace(&mut config.label_column, &self.label_column);
        replace(&mut config.label_map, &self.label_map);
        replace(&mut config.encoding, &self.encoding);
        replace(&mut config.sheet, &self.sheet);
        config.skip_bad |= self.skip_bad;
    }
}

#[derive(clap::Args)]
pub struct PreprocessingFlags {
    /// The side of the images that the model reads, if its files do not say
    #[arg(long, value_name = "PIXELS", value_parser = count(4096))]
    side: Option<usize>,
    /// The mean that it subtracts from pixels of 0 to 1, likewise
    #[arg(long, value_name = "R,G,B", value_delimiter = ',')]
    mean: Option<Vec<f32>>,
    /// The deviation that it divides them by, likewise
    #[arg(long, value_name = "R,G,B", value_delimiter = ',')]
    std: Option<Vec<f32>>,
    /// Whether a max-pool follows a ResNet's 3×3 stem, which its weights can't show
    #[arg(long, value_name = "true|false", hide_possible_values = true)]
    max_pool: Option<bool>,
    /// How many bits of a 16-bit image are used, such as 12
    #[arg(long, value_name = "BITS", value_parser = bits())]
    bit_depth: Option<u8>,
}

impl PreprocessingFlags {
    pub fn apply(&self, preprocessing: &mut Preprocessing) {
        replace(&mut preprocessing.side, &self.side);
        replace(&mut preprocessing.mean, &self.mean);
        replace(&mut preprocessing.std, &self.std);
        replace(&mut preprocessing.max_pool, &self.max_pool);
        replace(&mut preprocessing.bit_depth, &self.bit_depth);
    }
}
