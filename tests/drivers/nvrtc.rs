//! NVIDIA's own compiler, which needs no GPU.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::{Library, Symbol};

/// Holds the library's path.
pub const VARIABLE: &str = "KERNLIFT_TEST_NVRTC";

type Program = *mut c_void;
type Texts = *const *const c_char;

static NVRTC: LazyLock<Library> =
    LazyLock::new(|| unsafe { Library::new(std::env::var_os(VARIABLE).unwrap()) }.unwrap());

fn function<T>(name: &str) -> Symbol<'static, T> {
    unsafe { NVRTC.get(name.as_bytes()) }.unwrap()
}

/// Makes machine code for the oldest GPU that the runtime takes, or gives the compiler's log.
pub fn compile(source: &str) -> Result<(), String> {
    let create = function::<
        unsafe extern "C" fn(&mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int,
    >("nvrtcCreateProgram");
    let compile = function::<unsafe extern "C" fn(Program, c_int, Texts) -> c_int>("nvrtcCompileProgram");
    let log_size = function::<unsafe extern "C" fn(Program, &mut usize) -> c_int>("nvrtcGetProgramLogSize");
    let read_log = function::<unsafe extern "C" fn(Program, *mut u8) -> c_int>("nvrtcGetProgramLog");
    let destroy = function::<unsafe extern "C" fn(&mut Program) -> c_int>("nvrtcDestroyProgram");
    // The optimiser would take most of the time, and refuses nothing.
    let options = [c"--gpu-architecture=sm_60", c"--fmad=false", c"--Ofast-compile=max"].map(|option| option.as_ptr());
    let (source, mut program, mut bytes) = (CString::new(source).unwrap(), null_mut(), 0);
    unsafe {
        assert_eq!(create(&mut program, source.as_ptr(), null(), 0, null(), null()), 0);
        let status = compile(program, options.len() as c_int, options.as_ptr());
        log_size(program, &mut bytes);
        let mut log = vec![0; bytes];
        read_log(program, log.as_mut_ptr());
        destroy(&mut program);
        let log = String::from_utf8_lossy(&log).into_owned();
        // These two are errors in standard C++.
        let is_standard = !log.contains("narrowing") && !log.contains("bypasses initialization");
        if status == 0 && is_standard { Ok(()) } else { Err(log) }
    }
}
