//! A process's capabilities. All of this is safe to call between `fork` and `exec`.

use std::io;

use super::check;

const DAC_OVERRIDE: u32 = 1 << 1;
/// Version 3 of the calls, and this thread.
const HEADER: [u32; 2] = [0x2008_0522, 0];

/// Effective, permitted and inheritable: their low words, then their high words.
type CapabilitySets = [u32; 6];

/// Leaves root only the power to ignore file modes, which Landlock bounds: without it, root could
/// not work in a folder that another user owns, as is usual in a container.
pub fn reduce() -> io::Result<()> {
    let [effective, permitted, ..] = held()?;
    let sets: CapabilitySets = [effective & DAC_OVERRIDE, permitted & DAC_OVERRIDE, 0, 0, 0, 0];
    let mut header = HEADER;
    // SAFETY: the arrays have the layouts that version 3 of the call asks for.
    check(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()) })?;
    Ok(())
}

pub fn ignores_file_modes() -> io::Result<bool> {
    Ok(held()?[0] & DAC_OVERRIDE != 0)
}

fn held() -> io::Result<CapabilitySets> {
    let (mut header, mut sets) = (HEADER, CapabilitySets::default());
    // SAFETY: the arrays have the layouts that version 3 of the call asks for.
    check(unsafe { libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr()) })?;
    Ok(sets)
}
