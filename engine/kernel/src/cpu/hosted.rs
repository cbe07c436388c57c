//! Lets a host take over large matrix products. In a browser, it has threads and relaxed SIMD that we lack.

use std::cell::Cell;

/// `out = left · right + bias`, where `left` is `[rows, depth]`.
pub struct Product<'a> {
    pub left: &'a [f32],
    /// `[depth, columns]`, or `[columns, depth]` if it is transposed.
    pub right: &'a [f32],
    pub is_transposed: bool,
    /// `[columns]`, or empty.
    pub bias: &'a [f32],
    pub depth: usize,
    pub out: &'a mut [f32],
}

/// It returns false for a product that it leaves to us.
type Host = fn(Product) -> bool;

thread_local! {
    pub(super) static HOST: Cell<Option<Host>> = const { Cell::new(None) };
}

/// Offers this thread's products to a function.
pub fn offer_products(host: Host) {
    HOST.set(Some(host));
}
