//! The types that an image's activations are stored in. Arithmetic on either is in float32.

use burn::tensor::bf16;

pub(super) trait Element: burn::tensor::Element + pulp::bytemuck::Pod {
    fn widen(self) -> f32;

    fn narrow(value: f32) -> Self;

    fn half(self) -> bf16;
}

impl Element for f32 {
    #[inline(always)]
    fn widen(self) -> f32 {
        self
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        value
    }

    #[inline(always)]
    fn half(self) -> bf16 {
        bf16::narrow(self)
    }
}

/// `half`'s own conversions have branches, which keep a loop from being vectorised.
impl Element for bf16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    /// Rounds to the nearest, with ties to even.
    #[inline(always)]
    fn narrow(value: f32) -> Self {
        let bits = value.to_bits();
        let rounded = if value.is_nan() { u32::MAX } else { bits + 0x7fff + (bits >> 16 & 1) };
        Self::from_bits((rounded >> 16) as u16)
    }

    #[inline(always)]
    fn half(self) -> bf16 {
        self
    }
}

/// Evaluates an expression with `$name` as the [`Element`] of this type. A build for a processor that never
/// has bf16, as the page's is, leaves that copy out.
macro_rules! by_element {
    ($dtype:expr, $name:ident => $body:expr) => {
        if cfg!(target_arch = "x86_64") && $dtype == burn::tensor::DType::BF16 {
            type $name = burn::tensor::bf16;
            $body
        } else {
            type $name = f32;
            $body
        }
    };
}
pub(super) use by_element;
