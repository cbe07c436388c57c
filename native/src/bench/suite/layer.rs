//! A suite as it was written. The file's top, each `[[stream]]` and each `[[row]]` is a layer of values.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::results::{Figure, Published, Scale};

/// For each key, the values to try.
pub type Values = BTreeMap<String, Vec<Value>>;

#[derive(Clone, Default)]
pub struct Layer {
    pub values: Values,
    /// Where each key of it, and of the layers inside it, was written.
    pub places: Vec<(String, String)>,
    pub small: Option<Box<Layer>>,
    /// For the streams, tags or methods of these names.
    pub on: Vec<(Vec<String>, Layer)>,
}

#[derive(Default)]
pub struct Suite {
    /// What messages call it.
    pub file: String,
    pub summary: String,
    pub shared: Layer,
    pub streams: Vec<Layer>,
    pub rows: Vec<Layer>,
    pub published: Option<Published>,
    pub figures: Vec<Figure>,
}

impl Layer {
    /// Puts its values over those that are there. `names` choose among its `on` layers.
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

    /// Starts a message about one of its keys.
    pub fn place_of(&self, key: &str) -> &str {
        self.places.iter().find(|(own, _)| own == key).or(self.places.first()).map_or("", |(_, place)| place)
    }
}

pub fn texts(values: &Values, key: &str) -> Vec<String> {
    values.get(key).into_iter().flatten().filter_map(|value| Some(value.as_str()?.to_owned())).collect()
}
