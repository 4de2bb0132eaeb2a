//! NEON with the dot product of bytes, and with or without i8mm: a vector is four registers.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use half::f16;

use super::{CacheLine, Floats, Isa, Kernel, LANES, intrinsics};

#[derive(Clone, Copy, Debug)]
pub struct Neon<const I8MM: bool>(());

impl<const I8MM: bool> Neon<I8MM> {
    pub fn detect() -> Option<Self> {
        let present = is_aarch64_feature_detected!("dotprod")
            && (!I8MM || is_aarch64_feature_detected!("i8mm"));
        present.then_some(Self(()))
    }

    pub fn enter(self, kernel: impl Kernel) {
        #[target_feature(enable = "dotprod")]
        fn plain(isa: impl Isa, kernel: impl Kernel) {
            kernel.run(isa);
        }
        #[target_feature(enable = "dotprod,i8mm")]
        fn with_i8mm(isa: impl Isa, kernel: impl Kernel) {
            kernel.run(isa);
        }
        // SAFETY: `detect` saw these features before it made `self`.
        unsafe { if I8MM { with_i8mm(self, kernel) } else { plain(self, kernel) } }
    }
}

type NeonInt = [uint32x4_t; 4];
type NeonFloat = [float32x4_t; 4];

/// Applies a function to each of the four registers of its arguments.
macro_rules! each {
    ($function:expr, $($argument:expr),*) => {[
        $function($($argument[0]),*),
        $function($($argument[1]),*),
        $function($($argument[2]),*),
        $function($($argument[3]),*),
    ]};
}

/// Defines a function for an instruction that adds products. Those of bytes have no stable intrinsic,
/// and the compiler turns that of `smlal` into 32-bit multiplications, at half the speed.
macro_rules! products {
    ($name:ident, $feature:literal, $instruction:literal, $left:ty, $right:ty) => {
        #[inline]
        #[target_feature(enable = $feature)]
        fn $name(mut sums: uint32x4_t, left: $left, right: $right) -> uint32x4_t {
            // SAFETY: the instruction's feature is enabled, and it touches only these registers.
            unsafe {
                asm!($instruction, inout(vreg) sums, in(vreg) left, in(vreg) right,
                    options(pure, nomem, nostack, preserves_flags));
            }
            sums
        }
    };
}
products!(sdot, "dotprod", "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b", uint32x4_t, uint32x4_t);
products!(sdot_word, "dotprod", "sdot {0:v}.4s, {1:v}.16b, {2:v}.4b[0]", uint32x4_t, u32);
products!(smmla, "i8mm", "smmla {0:v}.4s, {1:v}.16b, {2:v}.16b", uint32x4_t, uint32x4_t);
products!(smlal, "neon", "smlal {0:v}.4s, {1:v}.4h, {2:v}.4h", uint16x4_t, uint16x4_t);

#[inline]
#[target_feature(enable = "neon")]
fn widen(halves: &[f16; 4]) -> float32x4_t {
    let floats;
    // SAFETY: the load covers `halves`, and the instruction touches only these registers.
    unsafe {
        asm!("fcvtl {0:v}.4s, {1:v}.4h", lateout(vreg) floats, in(vreg) vld1_u16(halves.as_ptr().cast()),
            options(pure, nomem, nostack, preserves_flags));
    }
    floats
}

#[inline]
#[target_feature(enable = "neon")]
fn add_bytes(a: uint32x4_t, b: uint32x4_t) -> uint32x4_t {
    vreinterpretq_u32_u8(vaddq_u8(vreinterpretq_u8_u32(a), vreinterpretq_u8_u32(b)))
}

/// A shift of bytes leaves a high nibble with no need of a mask.
#[inline]
#[target_feature(enable = "neon")]
fn field(a: uint32x4_t, bits: u32, mask: u8) -> uint32x4_t {
    let shifted = vshlq_u8(vreinterpretq_u8_u32(a), vdupq_n_s8(-(bits as i8)));
    vreinterpretq_u32_u8(vandq_u8(shifted, vdupq_n_u8(mask)))
}

#[inline]
#[target_feature(enable = "neon")]
fn signed_byte(words: uint32x4_t, index: usize) -> uint32x4_t {
    let on_top = vshlq_s32(vreinterpretq_s32_u32(words), vdupq_n_s32(24 - 8 * index as i32));
    vreinterpretq_u32_s32(vshrq_n_s32::<24>(on_top))
}

#[inline]
#[target_feature(enable = "neon")]
fn dot_halves(total: uint32x4_t, a: uint32x4_t, b: uint32x4_t) -> uint32x4_t {
    smlal(smlal(total, vmovn_u32(a), vmovn_u32(b)), vshrn_n_u32::<16>(a), vshrn_n_u32::<16>(b))
}

impl<const I8MM: bool> Isa for Neon<I8MM> {
    type Int = NeonInt;
    type Float = NeonFloat;

    const ACCUMULATORS: usize = 6;
    const TOKENS: usize = 4;
    const WIDE_PARTIALS: bool = true;
    const SIGNED_WEIGHTS: bool = true;
    const SQUARES: bool = I8MM;

    intrinsics! {
        fn load_int(line: &CacheLine) -> NeonInt {
            let quarters = line.as_chunks::<4>().0;
            each!(|quarter: [u32; 4]| vld1q_u32(quarter.as_ptr()), quarters)
        }
        fn store_int(a: NeonInt, line: &mut CacheLine) {
            for (quarter, register) in line.as_chunks_mut::<4>().0.iter_mut().zip(a) {
                vst1q_u32(quarter.as_mut_ptr(), register);
            }
        }
        fn splat_int(value: u32) -> NeonInt { [vdupq_n_u32(value); 4] }
        fn and(a: NeonInt, b: NeonInt) -> NeonInt { each!(vandq_u32, a, b) }
        fn or(a: NeonInt, b: NeonInt) -> NeonInt { each!(vorrq_u32, a, b) }
        fn shift_left(a: NeonInt, bits: u32) -> NeonInt { each!(vshlq_u32, a, [vdupq_n_s32(bits as i32); 4]) }
        fn shift_right(a: NeonInt, bits: u32) -> NeonInt {
            each!(vshlq_u32, a, [vdupq_n_s32(-(bits as i32)); 4])
        }

        fn field(a: NeonInt, bits: u32, mask: u8) -> NeonInt { each!(field, a, [bits; 4], [mask; 4]) }

        fn add_bytes(a: NeonInt, b: NeonInt) -> NeonInt { each!(add_bytes, a, b) }
        fn dot_bytes(partial: NeonInt, weights: NeonInt, signed: NeonInt) -> NeonInt { each!(sdot, partial, weights, signed) }
        fn dot_word(partial: NeonInt, weights: NeonInt, word: u32) -> NeonInt {
            each!(sdot_word, partial, weights, [word; 4])
        }
        fn dot_square(partials: [NeonInt; 2], rows: [NeonInt; 2], words: [[u32; 2]; 2]) -> [NeonInt; 2] {
            // Each product takes eight weights of two rows, and leaves their four sums side by side.
            let inputs = [vcombine_u32(vld1_u32(words[0].as_ptr()), vld1_u32(words[1].as_ptr())); 4];
            [each!(smmla, partials[0], rows[0], inputs), each!(smmla, partials[1], rows[1], inputs)]
        }
        fn interleave(a: [NeonInt; 2]) -> [NeonInt; 2] { [each!(vzip1q_u32, a[0], a[1]), each!(vzip2q_u32, a[0], a[1])] }
        fn separate(a: [NeonInt; 2]) -> [NeonInt; 2] { [each!(vuzp1q_u32, a[0], a[1]), each!(vuzp2q_u32, a[0], a[1])] }
        fn scale_from_bytes(bytes: NeonInt, indices: [usize; 2]) -> NeonInt {
            each!(signed_byte, bytes, [indices[0]; 4])
        }
        fn dot_halves(total: NeonInt, a: NeonInt, b: NeonInt) -> NeonInt { each!(dot_halves, total, a, b) }
        fn add_scaled(total: NeonInt, partial: NeonInt, scale: NeonInt) -> NeonInt { each!(vmlaq_u32, total, partial, scale) }

        fn to_float(a: NeonInt) -> NeonFloat { each!(|a| vcvtq_f32_s32(vreinterpretq_s32_u32(a)), a) }
        fn load(values: &Floats) -> NeonFloat {
            let quarters = values.as_chunks::<4>().0;
            each!(|quarter: [f32; 4]| vld1q_f32(quarter.as_ptr()), quarters)
        }
        fn load_f16(values: &[f16; LANES]) -> NeonFloat {
            let quarters = values.as_chunks::<4>().0;
            each!(|quarter| widen(&quarter), quarters)
        }
        fn store(a: NeonFloat, target: &mut Floats) {
            for (quarter, register) in target.as_chunks_mut::<4>().0.iter_mut().zip(a) {
                vst1q_f32(quarter.as_mut_ptr(), register);
            }
        }
        fn splat(value: f32) -> NeonFloat { [vdupq_n_f32(value); 4] }
        fn add(a: NeonFloat, b: NeonFloat) -> NeonFloat { each!(vaddq_f32, a, b) }
        fn div(a: NeonFloat, b: NeonFloat) -> NeonFloat { each!(vdivq_f32, a, b) }
        fn max(a: NeonFloat, b: NeonFloat) -> NeonFloat { each!(|a, b| vbslq_f32(vcgtq_f32(a, b), a, b), a, b) }
        fn min(a: NeonFloat, b: NeonFloat) -> NeonFloat { each!(|a, b| vbslq_f32(vcltq_f32(a, b), a, b), a, b) }
        fn low_bits_to_exponent(a: NeonFloat) -> NeonFloat {
            each!(|a| vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(a))), a)
        }
        fn mul(a: NeonFloat, b: NeonFloat) -> NeonFloat { each!(vmulq_f32, a, b) }
        fn mul_add(a: NeonFloat, b: NeonFloat, c: NeonFloat) -> NeonFloat { each!(vfmaq_f32, c, a, b) }
    }
}
