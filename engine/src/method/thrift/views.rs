//! The views of an image that thrift averages over, the changes that it trains under, and the classes that they keep.

use driftwise_data::picture::{Edge, Picture};
use driftwise_data::random::{Generator, uniform};
use serde::{Deserialize, Serialize};

use crate::vector::{guess, mean, softmax};

/// Every other view is mirrored too.
pub(super) const VIEWS: [fn(&Picture) -> Picture; 4] = [Picture::clone, smoothed, sharpened, median];

/// The furthest that training moves an image, as a share of its side.
const REACH: f32 = 0.0625;

/// The plain view is taken to be right where it is this sure.
const SURE: f32 = 0.9;
/// A class's agreement starts from that of all classes, which starts from none. Each start is worth so many images.
const BELIEF: f32 = 3.0;
/// A count is halved when it reaches this, so that it follows the stream.
const MOST_COUNTED: f32 = 200.0;

/// For each view after the plain one, and each class: how often it kept that class, and how often it could have.
/// A mirror turns a left arrow into a right one, and smoothing hides a scratch. Neither is known beforehand.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Agreement(Vec<Vec<[f32; 2]>>);

impl Agreement {
    /// Takes one image's logits under each view.
    pub fn record(&mut self, views: &[&[f32]]) {
        let (plain, classes) = (guess(&softmax(views[0].to_vec())), views[0].len());
        // The place after the last class counts them all.
        self.0.resize(views.len() - 1, vec![[0.0; 2]; classes + 1]);
        for (counts, logits) in self.0.iter_mut().zip(&views[1..]).filter(|_| plain.confidence >= SURE) {
            for place in [plain.class, classes] {
                let [kept, all] = counts[place]
                    .map(|count| if counts[place][1] < MOST_COUNTED { count } else { count / 2.0 });
                counts[place] = [kept + f32::from(guess(logits).class == plain.class), all + 1.0];
            }
        }
    }

    /// Says whether a view has mostly kept this class, or with `None` all classes.
    pub fn keeps(&self, view: usize, class: Option<usize>) -> bool {
        let Some(counts) = view.checked_sub(1).and_then(|place| self.0.get(place)) else { return view == 0 };
        let rate = |[kept, all]: [f32; 2], start: f32| (kept + BELIEF * start) / (all + BELIEF);
        let usual = rate(counts[counts.len() - 1], 0.0);
        class.map_or(usual, |class| rate(counts[class], usual)) > 0.5
    }

    /// Averages one image's logits over the views that keep both the plain view's class and their own.
    pub fn mean(&self, views: &[&[f32]]) -> Vec<f32> {
        let counts =
            |view: &usize| [0, *view].iter().all(|own| self.keeps(*view, Some(guess(views[*own]).class)));
        let counted: Vec<_> = (0..views.len()).filter(counts).map(|view| views[view].to_vec()).collect();
        mean(&counted)
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_counts_only_for_the_classes_that_it_has_been_seen_to_keep() {
        let (left, right, up) = ([9.0, 0.0, 0.0], [0.0, 9.0, 0.0], [0.0, 0.0, 9.0]);
        let (mut agreement, unsure) = (Agreement::default(), [0.0, 0.0, 1.0]);
        assert_eq!(agreement.mean(&[&unsure, &up]), unsure);
        for _ in 0..10 {
            [[&left[..], &right], [&right, &left], [&up, &up], [&up, &up]]
                .iter()
                .for_each(|views| agreement.record(views));
        }
        assert_eq!(agreement.mean(&[&left, &right]), left);
        assert_eq!(agreement.mean(&[&unsure, &up]), [0.0, 0.0, 5.0]);
    }
}
