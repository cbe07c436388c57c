//! A suite as it was written. The file's top, each `[[stream]]` and each `[[row]]` is a layer of values.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::results::{Claim, Figure, Published, Scale};

/// The values to try for each key.
pub type Values = BTreeMap<String, Vec<Value>>;

#[derive(Clone, Default)]
pub struct Layer {
    pub values: Values,
    /// The file and line of each key in this layer and in the layers inside it.
    pub places: Vec<(String, String)>,
    pub small: Option<Box<Layer>>,
    /// The layers that apply only to the streams, tags or methods with these names.
    pub on: Vec<(Vec<String>, Layer)>,
}

#[derive(Default)]
pub struct Suite {
    /// The file's name in error messages.
    pub file: String,
    pub summary: String,
    pub shared: Layer,
    pub streams: Vec<Layer>,
    pub rows: Vec<Layer>,
    pub published: Option<Published>,
    pub figures: Vec<Figure>,
    pub claims: Vec<Claim>,
}

impl Layer {
    /// Overrides `values` with this layer's, and with those of its `on` layers that match `names`.
    pub fn apply(&self, values: &mut Values, scale: Scale, names: &[String]) {
        for (own, replaced) in [("model", "train"), ("train", "model")] {
            if self.values.contains_key(own) {
                values.remove(replaced);
            }
        }
        values.extend(self.values.clone());
        let chosen = self.on.iter().filter(|(own, _)| own.iter().any(|name| names.contains(name)));
        let small = self.small.as_deref().filter(|_| scale == Scale::Small);
        chosen.map(|(_, layer)| layer).chain(small).for_each(|layer| layer.apply(values, scale, names));
    }

    pub fn texts(&self, key: &str) -> Vec<String> {
        texts(&self.values, key)
    }

    /// Returns the file and line of a key, or else of the first key, to start an error message.
    pub fn place_of(&self, key: &str) -> &str {
        self.places.iter().find(|(own, _)| own == key).or(self.places.first()).map_or("", |(_, place)| place)
    }
}

pub fn texts(values: &Values, key: &str) -> Vec<String> {
    values.get(key).into_iter().flatten().filter_map(|value| Some(value.as_str()?.to_owned())).collect()
}
