//! The few inputs that show a visitor what a model was trained on, and what it now sees.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use driftwise_data::Stream;
use driftwise_engine::{Config, Dataset, Order};
use driftwise_protocol::{Example, Input, StreamInfo, Task};
use image::codecs::jpeg::JpegEncoder;

/// A text of this many characters says something, and fits on a card.
const LENGTHS: std::ops::RangeInclusive<usize> = 30..=60;

/// Returns the same examples before and after the shift: a text, or a picture each of three classes.
pub fn examples(data: &Dataset, stream: &StreamInfo, shift: &str) -> Result<[Vec<Example>; 2]> {
    let mut config = Config::default();
    (config.shifts, config.order) = (vec![shift.to_owned()], Order::File);
    let items =
        Stream::new(data.clone(), &config)?.next(data.count())?.map_or(Vec::new(), |drawn| drawn.items);
    let classes = stream.modality.pick(vec![0, 1, data.classes().len().saturating_sub(1)], vec![0]);
    let mut both = [Vec::new(), Vec::new()];
    // The first class of comments is the one that is not toxic.
    for class in classes {
        let found = items.iter().find(|item| {
            let label = item.label.as_ref().and_then(|label| label.class());
            let is_telling = |text: String| {
                let is_prose = !text.contains(['(', '\'', '*', '#']) && text.split(' ').count() > 5;
                is_prose
                    && LENGTHS.contains(&text.chars().count())
                    && item.clean.as_ref() != Some(&item.input)
            };
            (stream.task != Task::Classification || label == Some(class))
                && text_of(&item.input).is_none_or(is_telling)
        });
        if let Some(item) = found {
            both[0].push(example(item.clean.as_ref().unwrap_or(&item.input))?);
            both[1].push(example(&item.input)?);
        }
    }
    Ok(both)
}

fn text_of(input: &Input) -> Option<String> {
    match input {
        Input::Words(words) => Some(words.join(" ")),
        input => input.text().map(str::to_owned),
    }
}

fn example(input: &Input) -> Result<Example> {
    let Input::Image(image) = input else { return Ok(Example::Text(text_of(input).unwrap_or_default())) };
    let (mut file, pixels) = (Vec::new(), image.rgb().flatten().collect::<Vec<_>>());
    let (width, height) = (image.width as u32, image.height as u32);
    JpegEncoder::new_with_quality(&mut file, 90).encode(
        &pixels,
        width,
        height,
        image::ExtendedColorType::Rgb8,
    )?;
    Ok(Example::Picture(format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(file))))
}
