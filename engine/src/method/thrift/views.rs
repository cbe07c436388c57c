//! The views of an image that thrift averages over, and the changes that it trains under.

use driftwise_data::picture::{Edge, Picture};
use driftwise_data::random::{Generator, uniform};

/// Every other view is mirrored too.
pub(super) const VIEWS: [fn(&Picture) -> Picture; 4] = [Picture::clone, smoothed, sharpened, median];

/// The furthest that training moves an image, as a share of its side.
const REACH: f32 = 0.0625;

/// Each pixel is the mean of four.
fn smoothed(picture: &Picture) -> Picture {
    picture.warp(Edge::Repeat, |y, x| (y as f32 + 0.5, x as f32 + 0.5))
}

fn sharpened(picture: &Picture) -> Picture {
    let soft = picture.gaussian(1.0, 2, Edge::Repeat);
    picture.redraw(|y, x, channel| 3.0 * picture.at(y, x, channel) - 2.0 * soft.at(y, x, channel)).clipped()
}

fn median(picture: &Picture) -> Picture {
    picture.redraw(|y, x, channel| {
        let mut around: [f32; 9] = std::array::from_fn(|place| {
            picture.beyond((y + place / 3) as isize - 1, (x + place % 3) as isize - 1, channel, Edge::Repeat)
        });
        *around.select_nth_unstable_by(4, f32::total_cmp).1
    })
}

pub(super) fn view(picture: &Picture, view: usize, may_mirror: bool) -> Picture {
    let seen = VIEWS[view](picture);
    if may_mirror && view % 2 == 1 { moved(&seen, [0, 0], true) } else { seen }
}

/// Returns a view, moved by whole pixels so that its statistics stay the same, and perhaps mirrored.
pub(super) fn jittered(picture: &Picture, view: usize, may_mirror: bool, random: &mut Generator) -> Picture {
    let shift = [picture.height, picture.width]
        .map(|side| (uniform(random, -REACH, REACH) * side as f32).round() as isize);
    moved(&VIEWS[view](picture), shift, uniform(random, 0.0, 1.0) < 0.5 && may_mirror)
}

fn moved(picture: &Picture, [down, right]: [isize; 2], mirrors: bool) -> Picture {
    picture.redraw(|y, x, channel| {
        let x = if mirrors { picture.width - 1 - x } else { x };
        picture.beyond(y as isize - down, x as isize - right, channel, Edge::Mirror)
    })
}
