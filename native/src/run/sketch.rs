use std::env;

use driftwise_protocol::Image;

/// Larger images are averaged down to about this many pixels a side.
const MOST_PIXELS: usize = 64;
const SHADES: &[u8] = b" .:-=+*#%@";

/// Draws an image with two pixels in each character: the upper as a half block's colour, the lower as its
/// background. Where colour is not wanted, it uses ASCII shades.
pub fn sketch(image: &Image) -> String {
    let is_plain = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || env::var_os("TERM").is_some_and(|term| term == "dumb");
    let (pixels, step): (Vec<_>, _) =
        (image.rgb().collect(), image.width.max(image.height).div_ceil(MOST_PIXELS));
    let mean = |top: usize, left: usize| {
        let rows = (top..top + step).map(|y| y.min(image.height - 1));
        let block =
            rows.flat_map(|y| (left..left + step).map(move |x| y * image.width + x.min(image.width - 1)));
        [0, 1, 2].map(|channel| {
            block.clone().map(|place| usize::from(pixels[place][channel])).sum::<usize>() / (step * step)
        })
    };
    let cell = |y: usize, x: usize| {
        let ([r, g, b], [lower_r, lower_g, lower_b]) = (mean(y, x), mean(y + step, x));
        if is_plain {
            char::from(SHADES[(r + g + b + lower_r + lower_g + lower_b) * SHADES.len() / (6 * 256)])
                .to_string()
        } else {
            format!("\x1b[38;2;{r};{g};{b};48;2;{lower_r};{lower_g};{lower_b}m▀")
        }
    };
    let row = |y| (0..image.width).step_by(step).map(|x| cell(y, x)).collect::<String>();
    (0..image.height).step_by(2 * step).map(|y| row(y) + if is_plain { "\n" } else { "\x1b[0m\n" }).collect()
}
