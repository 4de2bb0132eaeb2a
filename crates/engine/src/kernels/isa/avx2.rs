//! AVX2, with or without AVX-VNNI: a vector is two registers.

use std::arch::asm;
use std::arch::x86_64::*;

use half::f16;

use super::{CacheLine, Floats, Isa, Kernel, LANES, intrinsics};

#[derive(Clone, Copy, Debug)]
pub struct Avx2<const VNNI: bool>(());

impl<const VNNI: bool> Avx2<VNNI> {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c")
            && (!VNNI || is_x86_feature_detected!("avxvnni"));
        present.then_some(Self(()))
    }

    pub fn enter(self, kernel: impl Kernel) {
        #[target_feature(enable = "avx2,fma,f16c")]
        fn plain(isa: impl Isa, kernel: impl Kernel) {
            kernel.run(isa);
        }
        #[target_feature(enable = "avx2,fma,f16c,avxvnni")]
        fn with_vnni(isa: impl Isa, kernel: impl Kernel) {
            kernel.run(isa);
        }
        // SAFETY: `detect` saw these features before it made `self`.
        unsafe { if VNNI { with_vnni(self, kernel) } else { plain(self, kernel) } }
    }
}

type Avx2Int = [__m256i; 2];
type Avx2Float = [__m256; 2];

/// Applies an intrinsic to both registers of its arguments.
macro_rules! both {
    ($intrinsic:expr, $($argument:expr),*) => {
        [$intrinsic($($argument[0]),*), $intrinsic($($argument[1]),*)]
    };
}

/// Emits nothing, but stops the compiler from regrouping a chain of additions, which keeps more
/// products alive than there are registers.
#[inline]
#[target_feature(enable = "avx2")]
fn in_order(mut sum: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {0} */", inout(ymm_reg) sum, options(nomem, nostack, preserves_flags)) };
    sum
}

impl<const VNNI: bool> Isa for Avx2<VNNI> {
    type Int = Avx2Int;
    type Float = Avx2Float;

    const ACCUMULATORS: usize = 6;
    const TOKENS: usize = if VNNI { 6 } else { 4 };
    const WIDE_PARTIALS: bool = VNNI;

    intrinsics! {
        fn load_int(line: &CacheLine) -> Avx2Int {
            both!(_mm256_loadu_si256, [line.as_ptr().cast(), line[8..].as_ptr().cast()])
        }
        fn store_int(a: Avx2Int, line: &mut CacheLine) {
            _mm256_storeu_si256(line.as_mut_ptr().cast(), a[0]);
            _mm256_storeu_si256(line[8..].as_mut_ptr().cast(), a[1]);
        }
        fn splat_int(value: u32) -> Avx2Int { [_mm256_set1_epi32(value as i32); 2] }
        fn and(a: Avx2Int, b: Avx2Int) -> Avx2Int { both!(_mm256_and_si256, a, b) }
        fn or(a: Avx2Int, b: Avx2Int) -> Avx2Int { both!(_mm256_or_si256, a, b) }
        fn shift_left(a: Avx2Int, bits: u32) -> Avx2Int {
            both!(_mm256_sllv_epi32, a, [_mm256_set1_epi32(bits as i32); 2])
        }
        fn shift_right(a: Avx2Int, bits: u32) -> Avx2Int {
            both!(_mm256_srlv_epi32, a, [_mm256_set1_epi32(bits as i32); 2])
        }

        fn add_bytes(a: Avx2Int, b: Avx2Int) -> Avx2Int { both!(_mm256_add_epi8, a, b) }
        fn dot_bytes(partial: Avx2Int, unsigned: Avx2Int, signed: Avx2Int) -> Avx2Int {
            let sums = if VNNI {
                both!(_mm256_dpbusd_avx_epi32, partial, unsigned, signed)
            } else {
                let products = both!(_mm256_maddubs_epi16, unsigned, signed);
                both!(_mm256_add_epi16, partial, products)
            };
            both!(in_order, sums)
        }
        fn scale_from_bytes(bytes: Avx2Int, indices: [usize; 2]) -> Avx2Int {
            let firsts = _mm_setr_epi32(0, 0x0404_0404, 0x0808_0808, 0x0c0c_0c0c);
            let picks = _mm256_broadcastsi128_si256(firsts);
            let tops = indices[0] << 8 | if VNNI { 0x80 } else { indices[1] } << 24;
            let picks = _mm256_add_epi8(picks, _mm256_set1_epi32(tops as i32));
            let on_top = both!(_mm256_shuffle_epi8, bytes, [picks; 2]);
            both!(_mm256_srai_epi16::<8>, on_top)
        }
        fn dot_halves(total: Avx2Int, a: Avx2Int, b: Avx2Int) -> Avx2Int {
            if VNNI {
                return both!(_mm256_dpwssd_avx_epi32, total, a, b);
            }
            let products = both!(_mm256_madd_epi16, a, b);
            both!(_mm256_add_epi32, total, products)
        }

        fn to_float(a: Avx2Int) -> Avx2Float { both!(_mm256_cvtepi32_ps, a) }
        fn load(values: &Floats) -> Avx2Float {
            both!(_mm256_loadu_ps, [values.as_ptr(), values[8..].as_ptr()])
        }
        fn load_f16(values: &[f16; LANES]) -> Avx2Float {
            let bits = both!(_mm_loadu_si128, [values.as_ptr().cast(), values[8..].as_ptr().cast()]);
            both!(_mm256_cvtph_ps, bits)
        }
        fn store(a: Avx2Float, target: &mut Floats) {
            _mm256_storeu_ps(target.as_mut_ptr(), a[0]);
            _mm256_storeu_ps(target[8..].as_mut_ptr(), a[1]);
        }
        fn splat(value: f32) -> Avx2Float { [_mm256_set1_ps(value); 2] }
        fn add(a: Avx2Float, b: Avx2Float) -> Avx2Float { both!(_mm256_add_ps, a, b) }
        fn div(a: Avx2Float, b: Avx2Float) -> Avx2Float { both!(_mm256_div_ps, a, b) }
        fn max(a: Avx2Float, b: Avx2Float) -> Avx2Float { both!(_mm256_max_ps, a, b) }
        fn min(a: Avx2Float, b: Avx2Float) -> Avx2Float { both!(_mm256_min_ps, a, b) }
        fn low_bits_to_exponent(a: Avx2Float) -> Avx2Float {
            let bits = both!(_mm256_castps_si256, a);
            let shifted = both!(_mm256_slli_epi32::<23>, bits);
            both!(_mm256_castsi256_ps, shifted)
        }
        fn mul(a: Avx2Float, b: Avx2Float) -> Avx2Float { both!(_mm256_mul_ps, a, b) }
        fn mul_add(a: Avx2Float, b: Avx2Float, c: Avx2Float) -> Avx2Float { both!(_mm256_fmadd_ps, a, b, c) }
    }
}
