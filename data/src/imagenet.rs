//! ImageNet's 1,000 classes. `imagenet.txt` has each one's WordNet id and first name, in class order.

pub const IMAGENET_CLASSES: usize = 1000;

fn entries() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("imagenet.txt").lines().filter_map(|line| line.split_once(' '))
}

pub fn imagenet_ids() -> Vec<&'static str> {
    entries().map(|(id, _)| id).collect()
}

pub fn imagenet_classes() -> Vec<String> {
    entries().map(|(_, name)| name.to_owned()).collect()
}
