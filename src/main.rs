// A pass allocates and frees megabytes in every layer. The system's allocator returns them to the
// kernel each time, and faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    devcrew_local::cli::main()
}
