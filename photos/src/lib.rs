//! The starter's photographs of clothes, and two models for them. `make.py` writes the files.
//!
//! They have a crate of their own, since a registry limits the size of each.

/// A gzipped tar of `CLASS/NUMBER.jpg`, with the classes in the models' order.
pub const PHOTOS: &[u8] = include_bytes!("../files/photos.tar.gz");
/// The first three stages of an ImageNet ResNet-18, with 8-bit kernels.
pub const BODY: &[u8] = include_bytes!("../files/body.safetensors");
/// A head for that body, fitted to Fashion-MNIST's catalogue pictures.
pub const CATALOGUE_HEAD: &[u8] = include_bytes!("../files/catalogue-head.safetensors");
/// A head for that body, fitted to other photographs of the same collection, with their BatchNorm statistics.
pub const PHOTO_HEAD: &[u8] = include_bytes!("../files/photo-head.safetensors");
