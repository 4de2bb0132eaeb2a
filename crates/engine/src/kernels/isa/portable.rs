//! Plain Rust: the definition of each operation, and the path for every other CPU.

use std::array::from_fn;

use half::f16;

use super::{CacheLine, Floats, Isa, LANES};

#[derive(Clone, Copy, Debug)]
pub struct Portable;

impl Isa for Portable {
    type Int = CacheLine;
    type Float = Floats;

    const ACCUMULATORS: usize = 2;
    const TOKENS: usize = 2;
    const WIDE_PARTIALS: bool = true;

    /// So that tests reach the kernel for such cores on every machine.
    fn has_spare_adders(self) -> bool {
        cfg!(test)
    }

    fn load_int(self, line: &CacheLine) -> CacheLine {
        *line
    }

    fn store_int(self, a: CacheLine, line: &mut CacheLine) {
        *line = a;
    }

    fn splat_int(self, value: u32) -> CacheLine {
        [value; LANES]
    }

    fn and(self, a: CacheLine, b: CacheLine) -> CacheLine {
        from_fn(|lane| a[lane] & b[lane])
    }

    fn or(self, a: CacheLine, b: CacheLine) -> CacheLine {
        from_fn(|lane| a[lane] | b[lane])
    }

    fn shift_left(self, a: CacheLine, bits: u32) -> CacheLine {
        a.map(|word| word << bits)
    }

    fn shift_right(self, a: CacheLine, bits: u32) -> CacheLine {
        a.map(|word| word >> bits)
    }

    fn add_bytes(self, a: CacheLine, b: CacheLine) -> CacheLine {
        let [a, b]: [[u8; 4 * LANES]; 2] = bytemuck::cast([a, b]);
        bytemuck::cast::<[u8; 4 * LANES], _>(from_fn(|at| a[at].wrapping_add(b[at])))
    }

    #[inline]
    fn dot_bytes(self, partial: CacheLine, unsigned: CacheLine, signed: CacheLine) -> CacheLine {
        from_fn(|lane| {
            let product = |bits: u32| {
                i32::from((unsigned[lane] >> bits) as u8) * i32::from((signed[lane] >> bits) as i8)
            };
            partial[lane].wrapping_add_signed(product(0) + product(8) + product(16) + product(24))
        })
    }

    fn scale_from_bytes(self, bytes: CacheLine, indices: [usize; 2]) -> CacheLine {
        bytes.map(|word| (word >> (8 * indices[0])) as i8 as u16 as u32)
    }

    fn dot_halves(self, total: CacheLine, a: CacheLine, b: CacheLine) -> CacheLine {
        from_fn(|lane| {
            let product = |bits: u32| {
                i32::from((a[lane] >> bits) as i16) * i32::from((b[lane] >> bits) as i16)
            };
            total[lane].wrapping_add_signed(product(0) + product(16))
        })
    }

    fn to_float(self, a: CacheLine) -> Floats {
        a.map(|word| word as i32 as f32)
    }

    fn load(self, values: &Floats) -> Floats {
        *values
    }

    fn load_f16(self, values: &[f16; LANES]) -> Floats {
        values.map(f16::to_f32)
    }

    fn store(self, a: Floats, target: &mut Floats) {
        *target = a;
    }

    fn splat(self, value: f32) -> Floats {
        [value; LANES]
    }

    fn add(self, a: Floats, b: Floats) -> Floats {
        from_fn(|lane| a[lane] + b[lane])
    }

    fn div(self, a: Floats, b: Floats) -> Floats {
        from_fn(|lane| a[lane] / b[lane])
    }

    fn max(self, a: Floats, b: Floats) -> Floats {
        from_fn(|lane| if a[lane] > b[lane] { a[lane] } else { b[lane] })
    }

    fn min(self, a: Floats, b: Floats) -> Floats {
        from_fn(|lane| if a[lane] < b[lane] { a[lane] } else { b[lane] })
    }

    fn low_bits_to_exponent(self, a: Floats) -> Floats {
        a.map(|value| f32::from_bits(value.to_bits() << 23))
    }

    fn mul(self, a: Floats, b: Floats) -> Floats {
        from_fn(|lane| a[lane] * b[lane])
    }

    fn mul_add(self, a: Floats, b: Floats, c: Floats) -> Floats {
        from_fn(|lane| a[lane].mul_add(b[lane], c[lane]))
    }
}
