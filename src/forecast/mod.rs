//! How a plan's cost grows with its sizes, and from which size a GPU pays, before any real size is known.
//!
//! It is an outline of the runtime's estimate, with the runtime's figures for a GPU. It decides nothing.

mod load;

use std::sync::LazyLock;

pub use load::Load;

use crate::plan::Plan;
use crate::runtime;
use load::Scale;

/// Sizes end where the arrays pass this, or the size passes an `int`.
const MOST_BYTES: f64 = 8e9;
/// Work per byte is given for arrays of about this size, or for this much work if that comes first.
const TYPICAL_BYTES: f64 = 1e8;
const TYPICAL_WORK: f64 = 1e11;
const CAUTION: f64 = 1.25;
const VECTOR_GAIN: f64 = 4.0;

/// One call's load at growing sizes.
#[derive(Clone, Debug)]
pub struct Growth(Vec<(u64, Load)>);

/// What a call has to pay for, beside its kernels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Burden {
    /// Nothing, as its arrays are on the device.
    Resident,
    Transfers,
    TransfersAndStart,
}

impl Growth {
    pub fn of(plan: &Plan) -> Growth {
        let scale = Scale::new(plan);
        let sizes = (0..10).flat_map(|power| [10, 15, 20, 30, 50, 70].map(|step| step * 10_u64.pow(power) / 10));
        let mut loads: Vec<(u64, Load)> = Vec::new();
        for size in sizes.take_while(|&size| size <= i32::MAX as u64) {
            let load = scale.load(size as f64);
            if (load.moved_bytes > MOST_BYTES || load.overruns) && !loads.is_empty() {
                break;
            }
            loads.push((size, load));
        }
        Growth(loads)
    }

    /// The source fixes all sizes.
    pub fn is_fixed(&self) -> bool {
        self.0.iter().all(|(_, load)| *load == self.0[0].1)
    }

    /// The greatest size whose load passes a test, or the least size.
    pub fn largest(&self, is_allowed: impl Fn(&Load) -> bool) -> &(u64, Load) {
        self.0.iter().take_while(|(_, load)| is_allowed(load)).last().unwrap_or(&self.0[0])
    }

    pub fn work_per_byte(&self) -> f64 {
        let (_, load) = self.largest(|load| load.moved_bytes <= TYPICAL_BYTES && load.work <= TYPICAL_WORK);
        load.work / load.moved_bytes.max(8.0)
    }

    /// The least size at which a GPU is faster than a host core.
    pub fn break_even(&self, burden: Burden) -> Option<u64> {
        self.0.iter().find(|(_, load)| GPU.gains(load, burden)).map(|(size, _)| *size)
    }
}

/// In nanoseconds, and bytes for each.
struct Gpu {
    host_operation: f64,
    host_speed: f64,
    host_cache_bytes: f64,
    start: f64,
    launch: f64,
    wait: f64,
    link_speed: f64,
    staged_bytes: f64,
    memory_speed: f64,
    parallel_items: f64,
    /// Of one work-item, against a host core.
    item_share: f64,
}

static GPU: LazyLock<Gpu> = LazyLock::new(|| {
    let size = |name| runtime::gpu_size(name).expect("the runtime's table has this size");
    Gpu {
        host_operation: size("host_op_ps") / 1e3,
        host_speed: size("host_mb_s") / 1e3,
        host_cache_bytes: size("host_cache_kb") * 1024.0,
        start: size("startup_us") * 1e3,
        launch: size("launch_ns"),
        wait: size("wait_ns"),
        link_speed: size("link_mb_s") / 1e3,
        staged_bytes: size("staged_kb") * 1024.0,
        memory_speed: size("memory_mb_s") / 1e3,
        parallel_items: size("parallel_items"),
        item_share: size("item_percent") / 100.0,
    }
});

impl Gpu {
    fn gains(&self, load: &Load, burden: Burden) -> bool {
        let computing = (load.work - load.vector_work * (1.0 - 1.0 / VECTOR_GAIN)) * self.host_operation;
        let uncached = if load.moved_bytes > self.host_cache_bytes { load.streamed_bytes } else { 0.0 };
        let host = computing.max(uncached / self.host_speed);
        let speed = self.item_share * load.items.clamp(1.0, self.parallel_items);
        let kernels = (load.work * self.host_operation / speed).max(load.streamed_bytes / self.memory_speed);
        let transfers = (load.moved_bytes + 2.0 * load.moved_bytes.min(self.staged_bytes)) / self.link_speed;
        let more = match burden {
            Burden::Resident => 0.0,
            Burden::Transfers => transfers + self.wait,
            Burden::TransfersAndStart => transfers + self.wait + self.start / CAUTION,
        };
        host > CAUTION * (kernels + load.launches * self.launch + more)
    }
}
