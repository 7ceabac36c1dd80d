//! `devices`.

use clap::Args;
use serde_json::json;

use super::console::Console;
use crate::base::Target;
use crate::pipeline::Stop;
use crate::workspace::devices;
use crate::workspace::settings::Settings;
use crate::workspace::sources::{words, working_folder};

#[derive(Args)]
#[command(after_help = "Examples:
  kernlift devices
  KERNLIFT_DEVICE=cpu kernlift devices --format json")]
pub struct Devices {
    /// The C compiler that builds the query
    #[arg(long, value_name = "COMMAND", env = "CC", default_value = "cc")]
    cc: String,
    /// The driver to ask [default: the project's, or opencl]
    #[arg(long, value_enum)]
    target: Option<Target>,
}

pub fn devices(args: &Devices, console: &mut Console) -> Result<bool, Stop> {
    let target = args.target.or(Settings::find(&working_folder()?)?.target).unwrap_or_default();
    let found = devices::list(&words(&args.cc, "the compiler's name")?, target)?;
    console.field("devices", json!(found));
    if found.is_empty() {
        let advice = match target {
            Target::OpenCl => "no OpenCL device; install a GPU's driver, or PoCL (pocl-opencl-icd) for the CPU",
            Target::Cuda => "no CUDA device; that takes an NVIDIA GPU and its driver",
        };
        return Err(Stop::Usage(advice.into()));
    }
    for (index, device) in found.iter().enumerate() {
        let (star, double) = (if device.chosen { '*' } else { ' ' }, if device.double { "with" } else { "without" });
        let gibibytes = device.memory_bytes as f64 / f64::from(1 << 30);
        console.print(&format!("{star} {index}  {}", device.name));
        console.print(&format!(
            "     {}, {} compute units, {gibibytes:.1} GiB, {double} double",
            device.kind, device.compute_units
        ));
        console.print(&format!("     {}, {}", device.platform, device.version));
    }
    console.print("\n* is chosen. KERNLIFT_DEVICE=INDEX, part of a name, gpu or cpu chooses another.");
    Ok(found.iter().any(|device| device.chosen))
}
