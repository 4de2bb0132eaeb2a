//! Hands the seccomp listener from the command to us, over the socket that the subreaper watches.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use super::check;

/// A control message that holds one descriptor.
#[repr(C)]
struct ScmRights {
    header: libc::cmsghdr,
    descriptor: RawFd,
}

/// Safe to call between `fork` and `exec`.
pub fn send(socket: &UnixStream, file: &OwnedFd) -> io::Result<()> {
    // SAFETY: the message and all that it points to are live.
    exchange(file.as_raw_fd(), |message| unsafe { libc::sendmsg(socket.as_raw_fd(), message, 0) })?;
    Ok(())
}

/// The command has started, so what it sent is already there.
pub fn receive(socket: &UnixStream) -> io::Result<OwnedFd> {
    let flags = libc::MSG_CMSG_CLOEXEC | libc::MSG_DONTWAIT;
    // SAFETY: the message and all that it points to are live.
    let file =
        exchange(-1, |message| unsafe { libc::recvmsg(socket.as_raw_fd(), message, flags) })?;
    if file < 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    // SAFETY: the kernel has just made this descriptor for us.
    Ok(unsafe { OwnedFd::from_raw_fd(file) })
}

/// Makes `call` with a message that holds `descriptor`, and returns what it holds afterwards.
fn exchange(descriptor: RawFd, call: impl FnOnce(&mut libc::msghdr) -> isize) -> io::Result<RawFd> {
    let mut byte = 0u8;
    let mut data = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    // SAFETY: all zeros is valid for both C structures.
    let (mut rights, mut message): (ScmRights, libc::msghdr) = unsafe { std::mem::zeroed() };
    rights.header.cmsg_len = (size_of::<libc::cmsghdr>() + size_of::<RawFd>()) as _;
    rights.header.cmsg_level = libc::SOL_SOCKET;
    rights.header.cmsg_type = libc::SCM_RIGHTS;
    rights.descriptor = descriptor;
    message.msg_iov = &mut data;
    message.msg_iovlen = 1;
    message.msg_control = (&raw mut rights).cast();
    message.msg_controllen = size_of::<ScmRights>() as _;
    check(call(&mut message) as i64)?;
    Ok(rights.descriptor)
}
