//! A job object, which holds a command with all that it starts, and kills them when it is closed.

use std::any::Any;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::process::Child;
use std::{io, ptr, thread};

use anyhow::{Context, Result};
use process_wrap::std::{ChildWrapper, CommandWrap, CreationFlags, JobObject, JobObjectChild};
use windows_sys::Win32::System::JobObjects::{
    JOB_OBJECT_LIMIT_ACTIVE_PROCESS, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    JOB_OBJECT_LIMIT_JOB_MEMORY, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation,
    QueryInformationJobObject, SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use super::super::disk_limit::DiskLimit;
use super::super::{Invocation, Limits, Supervisor, TICK, Termination};

/// How many ticks to wait for killed processes to let go of their folders.
const TICKS_TO_DIE: usize = 50;

pub fn spawn(invocation: &Invocation) -> Result<Box<dyn Supervisor>> {
    let (mut command, space) = (CommandWrap::from(invocation.command()?), invocation.space());
    // With a hidden console of its own, it cannot read the answers that are typed at ours.
    // `JobObject` starts it suspended, so that nothing runs before it is in the job.
    let child: Box<dyn Any> =
        command.wrap(CreationFlags(CREATE_NO_WINDOW)).wrap(JobObject).spawn()?;
    let child = child.downcast().expect("the last wrapper is the job");
    let mut job = Job { child, space, limits: invocation.limits };
    job.set_limits().inspect_err(|_| job.stop()).context("cannot limit its job object")?;
    Ok(Box::new(job))
}

struct Job {
    child: Box<JobObjectChild>,
    space: DiskLimit,
    limits: Limits,
}

impl Job {
    fn set_limits(&self) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            | JOB_OBJECT_LIMIT_JOB_MEMORY
            | JOB_OBJECT_LIMIT_ACTIVE_PROCESS
            // Or a crash would wait on a dialog.
            | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
        limits.JobMemoryLimit = self.limits.memory_bytes.try_into().unwrap_or(usize::MAX);
        // Above the limit that `watch` keeps, which can say why it stops a command.
        limits.BasicLimitInformation.ActiveProcessLimit = 2 * self.limits.processes as u32;
        // SAFETY: the job is open, and the pointer and the size are those of a live structure.
        let is_set = unsafe {
            SetInformationJobObject(
                self.child.job_handle().as_handle().as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )
        };
        if is_set == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    fn processes(&self) -> usize {
        let mut account = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        // SAFETY: as above. A failure leaves the count at zero.
        unsafe {
            QueryInformationJobObject(
                self.child.job_handle().as_handle().as_raw_handle(),
                JobObjectBasicAccountingInformation,
                (&raw mut account).cast(),
                size_of_val(&account) as u32,
                ptr::null_mut(),
            )
        };
        account.ActiveProcesses as usize
    }
}

impl Supervisor for Job {
    fn child(&mut self) -> &mut Child {
        let shell: &mut dyn Any = self.child.inner_mut();
        shell.downcast_mut().expect("the job is the only wrapper")
    }

    fn watch(&mut self) -> Option<Termination> {
        thread::sleep(TICK);
        // The job itself refuses memory beyond the limit.
        self.space.overdrawn().or(self.limits.passed_by(self.processes(), 0))
    }

    fn stop(&mut self) {
        let _ = self.child.start_kill();
        (0..TICKS_TO_DIE).take_while(|_| self.processes() > 0).for_each(|_| thread::sleep(TICK));
    }
}
