//! Gives a method one colour in every plot. Several lines of one method differ in their shade and their dashes.

use plotters::style::RGBColor;

/// The methods that are most often compared have colours from Okabe and Ito's and Tol's colour-blind-safe sets.
const COLOURS: [(&str, u32); 27] = [
    ("source", 0x666e79),
    ("uitta", 0x0072b2),
    ("tent", 0xd55e00),
    ("thrift", 0xaa4499),
    ("cotta", 0x009e73),
    ("staf", 0x117733),
    ("pl", 0xe69f00),
    ("oal", 0x332288),
    ("norm", 0x56b4e9),
    ("roid", 0x999933),
    ("eata", 0x882255),
    ("sar", 0xcc79a7),
    ("deyo", 0x8a4b2f),
    ("eatta", 0x66c240),
    ("bitta", 0xee3377),
    ("simatta", 0x44aa99),
    ("eta", 0xcc3311),
    ("rdumb", 0xc9b037),
    ("cmf", 0x5c6b00),
    ("rotta", 0xff8c5a),
    ("lame", 0x9b8ae0),
    ("t3a", 0x004c5f),
    ("augment", 0xb5a48b),
    ("memo", 0x7a0000),
    ("calibrate", 0x1b1464),
    ("finetune", 0x6a3dff),
    ("ln", 0x9fb7c9),
];

#[derive(Clone, Copy, Default)]
pub struct Look {
    colour: usize,
    /// How many lines of this colour came before it.
    variant: usize,
}

impl Look {
    /// A method from another crate gets a colour by its name.
    pub fn of(method: &str, variant: usize) -> Self {
        let other = || 1 + method.bytes().map(usize::from).sum::<usize>() % (COLOURS.len() - 1);
        Self { colour: COLOURS.iter().position(|(name, _)| *name == method).unwrap_or_else(other), variant }
    }

    pub fn colour(self) -> RGBColor {
        let (target, share) = [(0.0, 0.0), (255.0, 0.4), (0.0, 0.45)][self.variant % 3];
        let [_, red, green, blue] = COLOURS[self.colour]
            .1
            .to_be_bytes()
            .map(|own| (f32::from(own) * (1.0 - share) + target * share) as u8);
        RGBColor(red, green, blue)
    }

    /// Returns the length of a dash, unless the line is solid.
    pub fn dash(self) -> Option<u32> {
        [None, Some(8), Some(2), Some(16)][self.variant % 4]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn no_two_methods_share_a_colour() {
        let methods = driftwise_engine::catalog().methods;
        let colours = methods.iter().map(|method| Look::of(&method.name, 0).colour());
        assert_eq!(BTreeSet::from_iter(colours.map(|own| (own.0, own.1, own.2))).len(), methods.len());
    }
}
