//! AVX-512 with VNNI: a vector is one register.

use std::arch::asm;
use std::arch::x86_64::*;

use half::f16;

use super::{CacheLine, Floats, Isa, Kernel, LANES, intrinsics};

#[derive(Clone, Copy, Debug)]
pub struct Avx512 {
    amd: bool,
}

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni");
        // Only AMD has SSE4a.
        present.then_some(Self { amd: is_x86_feature_detected!("sse4a") })
    }

    pub fn enter(self, kernel: impl Kernel) {
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
        fn compiled(isa: Avx512, kernel: impl Kernel) {
            kernel.run(isa);
        }
        // SAFETY: `detect` saw these features before it made `self`.
        unsafe { compiled(self, kernel) }
    }
}

/// The compiler splits this instruction's intrinsic in two, which only helps a lone chain of them.
#[inline]
#[target_feature(enable = "avx512f,avx512vnni")]
fn dpwssd(mut total: __m512i, a: __m512i, b: __m512i) -> __m512i {
    // SAFETY: the instruction's feature is enabled, and it touches only these registers.
    unsafe {
        asm!("vpdpwssd {}, {}, {}", inout(zmm_reg) total, in(zmm_reg) a, in(zmm_reg) b,
            options(pure, nomem, nostack, preserves_flags));
    }
    total
}

impl Isa for Avx512 {
    type Int = __m512i;
    type Float = __m512;

    const ACCUMULATORS: usize = 16;
    const TOKENS: usize = 8;
    const WIDE_PARTIALS: bool = true;

    #[inline(always)]
    fn has_spare_adders(self) -> bool {
        self.amd
    }

    intrinsics! {
        fn load_int(line: &CacheLine) -> __m512i { _mm512_loadu_si512(line.as_ptr().cast()) }
        fn store_int(a: __m512i, line: &mut CacheLine) { _mm512_storeu_si512(line.as_mut_ptr().cast(), a) }
        fn splat_int(value: u32) -> __m512i { _mm512_set1_epi32(value as i32) }
        fn and(a: __m512i, b: __m512i) -> __m512i { _mm512_and_si512(a, b) }
        fn or(a: __m512i, b: __m512i) -> __m512i { _mm512_or_si512(a, b) }
        fn shift_left(a: __m512i, bits: u32) -> __m512i {
            _mm512_sllv_epi32(a, _mm512_set1_epi32(bits as i32))
        }
        fn shift_right(a: __m512i, bits: u32) -> __m512i {
            _mm512_srlv_epi32(a, _mm512_set1_epi32(bits as i32))
        }

        fn add_bytes(a: __m512i, b: __m512i) -> __m512i { _mm512_add_epi8(a, b) }
        fn dot_bytes(partial: __m512i, unsigned: __m512i, signed: __m512i) -> __m512i {
            _mm512_dpbusd_epi32(partial, unsigned, signed)
        }
        fn scale_from_bytes(bytes: __m512i, indices: [usize; 2]) -> __m512i {
            let firsts = _mm512_set4_epi32(0x0c00, 0x0800, 0x0400, 0);
            let picks = _mm512_add_epi8(firsts, _mm512_set1_epi32((indices[0] << 8 | 0x80 << 24) as i32));
            _mm512_srai_epi16::<8>(_mm512_shuffle_epi8(bytes, picks))
        }
        fn dot_halves(total: __m512i, a: __m512i, b: __m512i) -> __m512i { dpwssd(total, a, b) }

        fn to_float(a: __m512i) -> __m512 { _mm512_cvtepi32_ps(a) }
        fn load(values: &Floats) -> __m512 { _mm512_loadu_ps(values.as_ptr()) }
        fn load_f16(values: &[f16; LANES]) -> __m512 {
            _mm512_cvtph_ps(_mm256_loadu_si256(values.as_ptr().cast()))
        }
        fn store(a: __m512, target: &mut Floats) { _mm512_storeu_ps(target.as_mut_ptr(), a) }
        fn splat(value: f32) -> __m512 { _mm512_set1_ps(value) }
        fn add(a: __m512, b: __m512) -> __m512 { _mm512_add_ps(a, b) }
        fn div(a: __m512, b: __m512) -> __m512 { _mm512_div_ps(a, b) }
        fn max(a: __m512, b: __m512) -> __m512 { _mm512_max_ps(a, b) }
        fn min(a: __m512, b: __m512) -> __m512 { _mm512_min_ps(a, b) }
        fn low_bits_to_exponent(a: __m512) -> __m512 {
            _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(a)))
        }
        fn mul(a: __m512, b: __m512) -> __m512 { _mm512_mul_ps(a, b) }
        fn mul_add(a: __m512, b: __m512, c: __m512) -> __m512 { _mm512_fmadd_ps(a, b, c) }
    }
}
