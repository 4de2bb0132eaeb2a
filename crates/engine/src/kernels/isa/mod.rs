//! The instruction sets, and the few vector operations that kernels need from each.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;

use anyhow::{Context, Result};
use half::f16;

pub const LANES: usize = 16;

/// One cache line: four bytes for each lane.
pub type CacheLine = [u32; LANES];
pub type Floats = [f32; LANES];

/// Hints for [`Isa::prefetch`], with x86's numbers. What is read `ONCE` stays out of the larger caches.
pub const KEEP: i32 = 3;
pub const ONCE: i32 = 0;

/// Vector operations on [`LANES`] 32-bit lanes.
///
/// A value of an implementing type exists only once the CPU is known to have its instructions.
/// Every method, and all code between it and [`Kernel::run`], must be `#[inline(always)]`:
/// anything left out of line is compiled without those instructions.
pub trait Isa: Copy {
    type Int: Copy;
    type Float: Copy;

    /// How many vectors a kernel can accumulate in registers.
    const ACCUMULATORS: usize;
    /// How many tokens share one unpacking of the weights: at most eight.
    const TOKENS: usize;
    /// Whether a partial sum is one 32-bit number. If not, it is two 16-bit numbers that wrap:
    /// one for a lane's first two bytes and one for its last two.
    const WIDE_PARTIALS: bool;
    /// Whether the products of bytes take weights as signed, which matters only from 128 on.
    const SIGNED_WEIGHTS: bool = false;
    /// Whether it has [`Isa::dot_square`].
    const SQUARES: bool = false;

    /// Whether two vectors can be added while two others are multiplied, with 32 of them in registers.
    #[inline(always)]
    fn has_spare_adders(self) -> bool {
        false
    }

    fn load_int(self, line: &CacheLine) -> Self::Int;
    fn store_int(self, a: Self::Int, line: &mut CacheLine);
    fn splat_int(self, value: u32) -> Self::Int;
    fn and(self, a: Self::Int, b: Self::Int) -> Self::Int;
    fn or(self, a: Self::Int, b: Self::Int) -> Self::Int;
    fn shift_left(self, a: Self::Int, bits: u32) -> Self::Int;
    fn shift_right(self, a: Self::Int, bits: u32) -> Self::Int;

    /// Adds byte to byte, with no carry between them.
    fn add_bytes(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// Adds the products of each lane's four bytes to a partial sum. Without wide partials,
    /// each half's two products must add up to a signed 16-bit number.
    fn dot_bytes(self, partial: Self::Int, unsigned: Self::Int, signed: Self::Int) -> Self::Int;
    /// The same, with the same four inputs for every lane.
    #[inline(always)]
    fn dot_word(self, partial: Self::Int, unsigned: Self::Int, word: u32) -> Self::Int {
        self.dot_bytes(partial, unsigned, self.splat_int(word))
    }
    /// The same for two tokens with two words each, and two vectors of weights whose lanes have been
    /// through [`Isa::interleave`]. The sums start at zero, and [`Isa::separate`] gives each token's.
    fn dot_square(self, _: [Self::Int; 2], _: [Self::Int; 2], _: [[u32; 2]; 2]) -> [Self::Int; 2] {
        unreachable!("this instruction set has no squares")
    }
    fn interleave(self, _: [Self::Int; 2]) -> [Self::Int; 2] {
        unreachable!("this instruction set has no squares")
    }
    fn separate(self, _: [Self::Int; 2]) -> [Self::Int; 2] {
        unreachable!("this instruction set has no squares")
    }
    /// Each lane's signed byte at each of `indices`, as what [`Isa::add_scaled`] scales a partial's
    /// halves by. A wide partial takes only the first, and must fit its low half.
    fn scale_from_bytes(self, bytes: Self::Int, indices: [usize; 2]) -> Self::Int;
    /// Adds the products of each lane's two signed 16-bit halves to `total`.
    fn dot_halves(self, total: Self::Int, a: Self::Int, b: Self::Int) -> Self::Int;
    /// Adds a partial sum times one of [`Isa::scale_from_bytes`] to `total`.
    #[inline(always)]
    fn add_scaled(self, total: Self::Int, partial: Self::Int, scale: Self::Int) -> Self::Int {
        self.dot_halves(total, partial, scale)
    }

    fn to_float(self, a: Self::Int) -> Self::Float;
    fn load(self, values: &Floats) -> Self::Float;
    fn load_f16(self, values: &[f16; LANES]) -> Self::Float;
    fn store(self, a: Self::Float, target: &mut Floats);
    fn splat(self, value: f32) -> Self::Float;
    fn add(self, a: Self::Float, b: Self::Float) -> Self::Float;
    fn div(self, a: Self::Float, b: Self::Float) -> Self::Float;
    /// `b` unless `a` is greater.
    fn max(self, a: Self::Float, b: Self::Float) -> Self::Float;
    /// `b` unless `a` is less.
    fn min(self, a: Self::Float, b: Self::Float) -> Self::Float;
    /// The float whose exponent field is `a`'s lowest bits.
    fn low_bits_to_exponent(self, a: Self::Float) -> Self::Float;
    fn mul(self, a: Self::Float, b: Self::Float) -> Self::Float;
    /// `a * b + c`, rounded once.
    fn mul_add(self, a: Self::Float, b: Self::Float, c: Self::Float) -> Self::Float;

    /// Asks for the memory `bytes` past the start of `values`, which need not exist.
    ///
    /// Call it a little at a time between products: a burst stalls them until memory has answered.
    #[inline(always)]
    fn prefetch<const HINT: i32, T>(self, values: &[T], bytes: usize) {
        let _address = values.as_ptr().cast::<i8>().wrapping_add(bytes);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 CPU has the instruction, and it never faults.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<HINT>(_address);
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: as above.
        unsafe {
            use std::arch::asm;
            match HINT {
                ONCE => {
                    asm!("prfm pldl1strm, [{}]", in(reg) _address, options(readonly, nostack, preserves_flags))
                }
                _ => {
                    asm!("prfm pldl1keep, [{}]", in(reg) _address, options(readonly, nostack, preserves_flags))
                }
            }
        }
    }

    /// `(a >> bits) & mask`, with `mask` repeated in every byte. No bit may come from another byte.
    #[inline(always)]
    fn field(self, a: Self::Int, bits: u32, mask: u8) -> Self::Int {
        self.and(self.shift_right(a, bits), self.splat_int(u32::from_ne_bytes([mask; 4])))
    }
}

/// Work that can be compiled for any instruction set.
pub trait Kernel {
    fn run<I: Isa>(self, isa: I);
}

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet(Detected);

#[derive(Clone, Copy, Debug)]
enum Detected {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    AvxVnni(avx2::Avx2<true>),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2<false>),
    #[cfg(target_arch = "aarch64")]
    NeonI8mm(neon::Neon<true>),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon<false>),
    Portable,
}

impl InstructionSet {
    /// Fastest first.
    pub fn available() -> Vec<Self> {
        let detected = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Detected::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Detected::AvxVnni),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Detected::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Detected::NeonI8mm),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Detected::Neon),
            Some(Detected::Portable),
        ];
        detected.into_iter().flatten().map(Self).collect()
    }

    /// The one that `DEVCREW_ISA` names, or else the fastest.
    pub fn chosen() -> Result<Self> {
        let available = Self::available();
        let wanted = std::env::var("DEVCREW_ISA").unwrap_or_default();
        let fits = |set: &&Self| wanted.is_empty() || wanted.eq_ignore_ascii_case(set.name());
        available.iter().find(fits).copied().with_context(|| {
            let names: Vec<_> = available.iter().map(|set| set.name()).collect();
            format!("DEVCREW_ISA is {wanted:?}; on this CPU use one of {}", names.join(", "))
        })
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Detected::Avx512(_) => "avx512-vnni",
            #[cfg(target_arch = "x86_64")]
            Detected::AvxVnni(_) => "avx-vnni",
            #[cfg(target_arch = "x86_64")]
            Detected::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Detected::NeonI8mm(_) => "neon-i8mm",
            #[cfg(target_arch = "aarch64")]
            Detected::Neon(_) => "neon-dotprod",
            Detected::Portable => "portable",
        }
    }

    /// Whether partial sums are 16-bit: see [`Isa::WIDE_PARTIALS`].
    pub(super) fn has_narrow_partials(self) -> bool {
        struct Ask<'a>(&'a mut bool);

        impl Kernel for Ask<'_> {
            fn run<I: Isa>(self, _: I) {
                *self.0 = !I::WIDE_PARTIALS;
            }
        }

        let mut narrow = false;
        self.run(Ask(&mut narrow));
        narrow
    }

    pub(super) fn run(self, kernel: impl Kernel) {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Detected::Avx512(isa) => isa.enter(kernel),
            #[cfg(target_arch = "x86_64")]
            Detected::AvxVnni(isa) => isa.enter(kernel),
            #[cfg(target_arch = "x86_64")]
            Detected::Avx2(isa) => isa.enter(kernel),
            #[cfg(target_arch = "aarch64")]
            Detected::NeonI8mm(isa) => isa.enter(kernel),
            #[cfg(target_arch = "aarch64")]
            Detected::Neon(isa) => isa.enter(kernel),
            Detected::Portable => kernel.run(portable::Portable),
        }
    }
}

/// Defines [`Isa`] methods whose bodies are intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) $(-> $result)? {
            // SAFETY: `self` proves that the CPU has the instructions. Loads and stores are
            // unaligned, and go through references that are as large as the vector.
            unsafe { $body }
        }
    )*};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use intrinsics;
