//! Threads that join in a job if they get to it in time.
//!
//! A pass is hundreds of jobs of well under a millisecond. candle's pool and rayon's both wait for
//! every thread at every job, so one thread that the system has set aside for another program
//! stalls each of them. Here the caller waits only for threads that have begun.

use std::hint::spin_loop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{LazyLock, Mutex};
use std::thread::{
    Thread, {self},
};
use std::time::{Duration, Instant};

/// How long an idle thread stays awake: longer than the gaps within a pass.
const ALERT: Duration = Duration::from_micros(300);

struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    panicked: AtomicBool,
}

/// The job that may be joined, or null.
static OPEN: AtomicPtr<Job> = AtomicPtr::new(std::ptr::null_mut());
/// How many jobs have been opened.
static OPENED: AtomicUsize = AtomicUsize::new(0);
/// How many helpers may be holding a pointer from [`OPEN`].
static JOINED: AtomicUsize = AtomicUsize::new(0);
static ONE_CALLER: Mutex<()> = Mutex::new(());

static HELPERS: LazyLock<Vec<Thread>> = LazyLock::new(|| {
    let spawn =
        |number| thread::Builder::new().name("kernels".into()).spawn(move || help(number)).ok();
    let helpers = (1..wanted_threads()).filter_map(spawn);
    helpers.map(|helper| helper.thread().clone()).collect()
});

const THREADS_VARIABLE: &str = "RAYON_NUM_THREADS";

/// candle counts the machine's cores, even those that a container or `taskset` keeps from us.
fn wanted_threads() -> usize {
    let is_chosen = std::env::var_os(THREADS_VARIABLE).is_some();
    let allowed = thread::available_parallelism().ok().filter(|_| !is_chosen);
    candle_core::utils::get_num_threads().min(allowed.map_or(usize::MAX, usize::from))
}

/// Sets the number of threads. candle's pool takes its size only from the environment, and
/// rayon's and ours follow it.
///
/// # Safety
/// The process must not have a second thread yet.
pub unsafe fn use_threads(count: usize) {
    // SAFETY: no other thread exists to read the environment.
    unsafe { std::env::set_var(THREADS_VARIABLE, count.to_string()) };
}

pub fn threads() -> usize {
    HELPERS.len() + 1
}

/// Calls `work` on this thread, and on any others that are ready before it returns.
/// It is given the thread's number, which is zero for this one.
pub fn run_with_help(work: &(dyn Fn(usize) + Sync)) {
    let Ok(turn) = ONE_CALLER.try_lock() else { return work(0) };
    let job = Job { work, panicked: AtomicBool::new(false) };
    OPEN.store(std::ptr::from_ref(&job).cast_mut().cast(), SeqCst);
    OPENED.fetch_add(1, SeqCst);
    HELPERS.iter().for_each(Thread::unpark);
    job.run(0);
    OPEN.store(std::ptr::null_mut(), SeqCst);
    wait_until(|| JOINED.load(SeqCst) == 0, || thread::sleep(Duration::from_micros(50)));
    drop(turn);
    assert!(!job.panicked.load(SeqCst), "a kernel panicked");
}

impl Job<'_> {
    /// Never unwinds, so that the caller cannot leave while a helper has its job.
    fn run(&self, thread: usize) {
        if catch_unwind(AssertUnwindSafe(|| (self.work)(thread))).is_err() {
            self.panicked.store(true, SeqCst);
        }
    }
}

fn help(number: usize) {
    let mut seen = 0;
    loop {
        wait_until(|| OPENED.load(SeqCst) != seen, thread::park);
        seen = OPENED.load(SeqCst);
        JOINED.fetch_add(1, SeqCst);
        // SAFETY: a job's caller closes it and then waits for `JOINED` to be zero. We were counted
        // before we saw the job open, so it outlives our use of it.
        if let Some(job) = unsafe { OPEN.load(SeqCst).as_ref() } {
            job.run(number);
        }
        JOINED.fetch_sub(1, SeqCst);
    }
}

/// Spins for a while, and then calls `rest` between looks.
fn wait_until(done: impl Fn() -> bool, rest: impl Fn()) {
    let began = Instant::now();
    while !done() {
        if began.elapsed() < ALERT { spin_loop() } else { rest() }
    }
}
