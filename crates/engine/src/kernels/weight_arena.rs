//! Memory for weights: filling it on every thread, and how fast it can be read.

use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};
use std::time::Instant;
use std::{io, slice};

use memmap2::{MmapMut, MmapRaw};

use super::isa::{CacheLine, InstructionSet, Isa, Kernel, LANES, ONCE};
use super::work_stealing::{share, share_rows};

/// Fills a buffer from the given offset in a tensor's bytes, as GGUF lays them out.
pub type TensorReader<'a> = &'a (dyn Fn(usize, &mut [u8]) -> io::Result<()> + Sync);

/// Hands out memory from a few large maps, so that even small tensors lie one after another on
/// large pages, which are quicker to fault in and to stream.
#[derive(Default)]
pub struct Arena {
    /// The map being handed out, and how much of it has been.
    current: Option<(Arc<MmapRaw>, usize)>,
}

/// Bytes from an [`Arena`], starting on a cache line. They never change.
pub struct Region {
    map: Arc<MmapRaw>,
    range: Range<usize>,
}

impl Deref for Region {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the range lies in the map, and was written only before `self` was made.
        unsafe { slice::from_raw_parts(self.map.as_ptr().add(self.range.start), self.range.len()) }
    }
}

impl Arena {
    /// `count` parts of `length` bytes, each made by `fill` from zeroes.
    pub(super) fn fill(
        &mut self,
        count: usize,
        length: usize,
        fill: impl Fn(usize, &mut [u8]) -> io::Result<()> + Sync,
    ) -> io::Result<Region> {
        // Only what is used takes memory.
        const MAP_BYTES: usize = 256 << 20;

        let bytes = count * length;
        let (map, start) = match self.current.take() {
            Some((map, used)) if used + bytes <= map.len() => (map, used),
            _ => {
                let map = MmapRaw::from(MmapMut::map_anon(bytes.next_multiple_of(MAP_BYTES))?);
                // Only a hint.
                #[cfg(target_os = "linux")]
                let _ = map.advise(memmap2::Advice::HugePage);
                (Arc::new(map), 0)
            }
        };
        self.current =
            Some((Arc::clone(&map), (start + bytes).next_multiple_of(size_of::<CacheLine>())));

        // SAFETY: the bytes lie in the map, and have not been handed out before.
        let memory = unsafe { slice::from_raw_parts_mut(map.as_mut_ptr().add(start), bytes) };
        let failure = OnceLock::new();
        share_rows(memory, length, |index, part| {
            if let Err(error) = fill(index, part) {
                let _ = failure.set(error);
            }
        });
        failure.into_inner().map_or(Ok(Region { map, range: start..start + bytes }), Err)
    }

    /// A tensor as the file has it, with blank rows after it up to a round number.
    pub fn read_rows(
        &mut self,
        rows: usize,
        row_bytes: usize,
        read: TensorReader,
    ) -> io::Result<Region> {
        const AT_ONCE: usize = 64;
        self.fill(rows.div_ceil(AT_ONCE), AT_ONCE * row_bytes, |part, bytes| {
            let first = part * AT_ONCE;
            read(first * row_bytes, &mut bytes[..AT_ONCE.min(rows - first) * row_bytes])
        })
    }
}

/// How far ahead [`reading_speed`] can ask for memory. The best distance differs between CPUs.
pub const READ_AHEAD: [usize; 4] = [0, 1024, 4096, 8192];

/// The bytes a second that all threads read from `regions` when they do nothing else.
pub fn reading_speed(set: InstructionSet, regions: &[&Region], ahead: usize) -> f64 {
    struct Stream<'a>(&'a [CacheLine], usize);

    impl Kernel for Stream<'_> {
        #[inline(always)]
        fn run<I: Isa>(self, isa: I) {
            let (mut seen, mut line) = (isa.splat_int(0), [0; LANES]);
            for line in self.0 {
                if self.1 > 0 {
                    isa.prefetch::<ONCE, _>(line, self.1);
                }
                seen = isa.or(seen, isa.load_int(line));
            }
            isa.store_int(seen, &mut line);
            std::hint::black_box(line);
        }
    }

    let parts: Vec<_> = regions.iter().flat_map(|region| region.chunks(1 << 18)).collect();
    let began = Instant::now();
    share(parts.len(), |own| {
        for part in &parts[own] {
            set.run(Stream(bytemuck::cast_slice(part), ahead));
        }
    });
    let seconds = began.elapsed().as_secs_f64();
    regions.iter().map(|region| region.len()).sum::<usize>() as f64 / seconds
}
