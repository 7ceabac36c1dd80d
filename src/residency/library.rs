//! What the C library's functions do to the memory that they are given. One that is not here may do anything.

use crate::ir::{KERNEL_ONLY, KERNEL_READS, KERNEL_WRITES, math};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    /// A letter for each argument, and the last for any more:
    ///
    /// - `r`, `w`: reads, or reads and writes, the object; `R`, `W`: the same for as many bytes as the `n`s' product
    /// - `o`: writes what the pointer's type says; `p`: a `printf` argument; `f`: frees it; `-`: nothing
    arguments: &'static str,
    pub flow: Flow,
    pub role: Role,
}

/// Where pointers go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Any pointer that it returns is to the first argument's object, or to memory that nothing else reaches.
    Returns,
    /// It returns memory that other code may reach too.
    Shares,
    /// It returns a pointer into the second argument's object.
    Searches,
    /// It copies the second argument's contents to the first.
    Copies,
    /// It stores a pointer to new memory through the first argument.
    Allocates,
    /// It stores the first argument through the second.
    Advances,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Clock,
    /// Ends the program, after its exit handlers.
    Exit,
    Abort,
    /// Gives memory that ends with the calling function.
    Stack,
}

const TABLE: &[(&str, Flow, Role, &str)] = &[
    ("WRn", Flow::Copies, Role::Plain, "memcpy memmove"),
    ("r", Flow::Returns, Role::Plain, KERNEL_READS),
    ("w", Flow::Returns, Role::Plain, KERNEL_WRITES),
    ("-", Flow::Returns, Role::Plain, KERNEL_ONLY),
    ("W-n", Flow::Returns, Role::Plain, "memset"),
    ("Wn", Flow::Returns, Role::Plain, "bzero explicit_bzero"),
    ("RRn", Flow::Returns, Role::Plain, "memcmp"),
    ("Rnn-", Flow::Returns, Role::Plain, "fwrite fwrite_unlocked"),
    ("Wnn-", Flow::Returns, Role::Plain, "fread fread_unlocked"),
    ("Wn-", Flow::Returns, Role::Plain, "fgets"),
    ("Wnrp", Flow::Returns, Role::Plain, "snprintf"),
    ("wrp", Flow::Returns, Role::Plain, "sprintf"),
    ("rp", Flow::Returns, Role::Plain, "printf"),
    ("-rp", Flow::Returns, Role::Plain, "fprintf dprintf"),
    ("rw", Flow::Returns, Role::Plain, "scanf"),
    ("-rw", Flow::Returns, Role::Plain, "fscanf"),
    ("rrw", Flow::Returns, Role::Plain, "sscanf"),
    ("r-", Flow::Returns, Role::Plain, "fputs"),
    ("wr", Flow::Returns, Role::Plain, "strcpy strncpy strcat strncat"),
    ("ro-", Flow::Advances, Role::Plain, "strtol strtoul strtoll strtoull strtod strtof strtold"),
    ("r", Flow::Shares, Role::Plain, "getenv strerror"),
    ("f-", Flow::Returns, Role::Plain, "free realloc reallocarray munmap"),
    ("Wnn-", Flow::Returns, Role::Plain, "qsort"),
    ("rRnn-", Flow::Searches, Role::Plain, "bsearch"),
    ("o-", Flow::Allocates, Role::Plain, "posix_memalign"),
    ("o", Flow::Returns, Role::Plain, "frexp frexpf modf modff sincos sincosf rand_r"),
    ("o", Flow::Returns, Role::Clock, "clock time clock_gettime gettimeofday timespec_get times getrusage"),
    ("-", Flow::Returns, Role::Clock, "omp_get_wtime MPI_Wtime __builtin_ia32_rdtsc"),
    ("-o", Flow::Returns, Role::Plain, "MPI_Comm_rank MPI_Comm_size MPI_Type_size"),
    ("---o", Flow::Returns, Role::Plain, "MPI_Cart_shift MPI_Probe MPI_Iprobe"),
    ("o-o", Flow::Returns, Role::Plain, "MPI_Get_count"),
    ("ro", Flow::Returns, Role::Plain, "stat lstat"),
    ("-o", Flow::Returns, Role::Plain, "fstat fgetpos"),
    ("r--o", Flow::Returns, Role::Plain, "glob"),
    ("w", Flow::Returns, Role::Plain, "erand48 nrand48 jrand48 globfree"),
    ("Wnrr", Flow::Returns, Role::Plain, "strftime"),
    ("r", Flow::Shares, Role::Plain, "localtime gmtime ctime asctime"),
    ("-", Flow::Returns, Role::Exit, "exit"),
    ("-", Flow::Returns, Role::Abort, "abort _Exit _exit MPI_Abort"),
    ("-", Flow::Returns, Role::Stack, "alloca"),
    (
        "r",
        Flow::Returns,
        Role::Plain,
        "puts perror fopen open remove rename strlen strnlen strcmp strncmp strcasecmp strchr strrchr strstr strspn strcspn \
         access mkdir unlink strncasecmp strpbrk strndup strdup memchr atoi atol atoll atof",
    ),
    (
        "-",
        Flow::Returns,
        Role::Plain,
        "malloc calloc aligned_alloc memalign valloc mmap close fclose fflush fputc putc putchar fgetc getc \
         getchar feof ferror fseek ftell rewind rand srand random srandom drand48 lrand48 mrand48 srand48 difftime div \
         ldiv tolower toupper isalnum isalpha isdigit isspace islower isupper isprint __errno_location __error \
         __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc omp_get_thread_num omp_get_num_threads \
         omp_get_max_threads omp_set_num_threads lseek fseeko ftello fileno isatty ungetc clearerr getpid sysconf \
         creal cimag cabs carg conj cexp csqrt lgamma j0 j1 y0 y1",
    ),
];

pub const HARMLESS: Known = Known { arguments: "-", flow: Flow::Shares, role: Role::Plain };

pub const LOGGER: Known = Known { arguments: "p", flow: Flow::Returns, role: Role::Abort };

pub fn find(name: &str) -> Option<Known> {
    let row = TABLE.iter().find(|row| row.3 == name || row.3.split_whitespace().any(|known| known == name));
    let is_long_double_math = name.strip_suffix('l').and_then(math::find).is_some();
    row.map(|&(arguments, flow, role, _)| Known { arguments, flow, role }).or(is_long_double_math.then_some(HARMLESS))
}

impl Known {
    pub fn argument(&self, position: usize) -> u8 {
        self.arguments.as_bytes()[position.min(self.arguments.len() - 1)]
    }
}

/// For a function that calls its last argument to compare, the positions of the arguments that it passes pointers into.
pub fn compared(name: &str) -> Option<[usize; 2]> {
    match name {
        "qsort" => Some([0, 0]),
        "bsearch" => Some([0, 1]),
        _ => None,
    }
}

/// Whether a function of this name makes the program's memory reachable by another thread or process.
pub fn shares_memory(name: &str) -> bool {
    ["pthread_", "thrd_", "omp_", "MPI_Win", "shm", "mmap", "clone"].iter().any(|start| name.starts_with(start))
}

pub fn installs_signal_handler(name: &str) -> bool {
    ["signal", "sigaction", "sigset", "bsd_signal", "sysv_signal", "timer_create"].contains(&name)
}

pub fn installs_exit_handler(name: &str) -> bool {
    ["atexit", "on_exit", "__cxa_atexit"].contains(&name)
}

/// Whether a function of this name lets control come back past the functions that are running.
pub fn saves_context(name: &str) -> bool {
    name.contains("setjmp") || name.contains("longjmp") || name.ends_with("context")
}
