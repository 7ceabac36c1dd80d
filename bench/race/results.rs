//! What has been measured, kept in a file so that runs can add up.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Failure;
use crate::cases::{Case, Size};
use crate::versions::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
pub enum Column {
    /// The call on one core
    Original,
    /// The call with OpenMP on all cores
    Openmp,
    /// The call with clang's OpenMP target
    Target,
    /// The call with gcc's OpenACC
    Openacc,
    /// The call through kernlift, on the device
    Kernlift,
    /// The same with --target cuda
    Cuda,
    /// The device's own time for kernlift's kernels
    Kernels,
    /// A process of one call under `auto`, with empty caches
    Cold,
    /// The same with filled caches, in turn with the original
    Warm,
}

impl Column {
    /// The version that is timed comes first.
    pub fn versions(self) -> &'static [Version] {
        match self {
            Self::Original => &[Version::Original],
            Self::Openmp => &[Version::Openmp],
            Self::Target => &[Version::Target],
            Self::Openacc => &[Version::Openacc],
            Self::Cuda => &[Version::Cuda],
            Self::Kernlift | Self::Kernels | Self::Cold => &[Version::Kernlift],
            Self::Warm => &[Version::Kernlift, Version::Original],
        }
    }

    pub fn suits(self, case: &Case, size: Size) -> bool {
        let uses_host = matches!(self, Self::Original | Self::Openmp | Self::Warm);
        case.has(self.versions()[0]) && !(uses_host && case.is_slow && size == Size::Large)
    }
}

/// Times in milliseconds.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    fn sorted(&self) -> Vec<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted
    }

    pub fn median(&self) -> Option<f64> {
        let sorted = self.sorted();
        Some((sorted.get(sorted.len() / 2)? + sorted[(sorted.len() - 1) / 2]) / 2.0)
    }

    /// The range, as a share of the median.
    pub fn spread(&self) -> Option<f64> {
        let [least, .., most] = self.sorted()[..] else { return None };
        Some((most - least) / self.median()?)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cell {
    pub ms: Samples,
    /// Whole processes of the original: from its own column if it made one pass, or beside the warm ones.
    pub original_process_ms: Samples,
    /// What the program says of itself, such as its checksum and the bytes that must move.
    pub facts: BTreeMap<String, f64>,
    pub device: Option<String>,
    pub trouble: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    cells: Option<&'a BTreeMap<Column, Cell>>,
    tolerance: f64,
}

impl<'a> Row<'a> {
    pub fn cell(self, column: Column) -> Option<&'a Cell> {
        self.cells?.get(&column)
    }

    pub fn fact(self, column: Column, name: &str) -> Option<f64> {
        self.cell(column)?.facts.get(name).copied()
    }

    pub fn reference(self) -> Option<f64> {
        self.fact(Column::Original, "checksum").or(self.fact(Column::Openmp, "checksum"))
    }

    pub fn trouble(self, column: Column) -> Option<&'a str> {
        if let Some(trouble) = &self.cell(column)?.trouble {
            return Some(trouble);
        }
        let (expected, found) = (self.reference()?, self.fact(column, "checksum"));
        // Only kernlift promises not to fuse operations, so the peers get more room.
        let is_peer = matches!(column, Column::Target | Column::Openacc);
        let allowed = self.tolerance.max(if is_peer { 1e-5 } else { 0.0 }) * expected.abs();
        let agrees = found.is_some_and(|found| (found - expected).abs() <= allowed);
        (!agrees).then_some("wrong")
    }

    pub fn median(self, column: Column) -> Option<f64> {
        self.cell(column).filter(|_| self.trouble(column).is_none())?.ms.median()
    }

    pub fn best_peer(self) -> Option<f64> {
        [Column::Target, Column::Openacc].into_iter().filter_map(|column| self.median(column)).reduce(f64::min)
    }

    /// How many times faster kernlift is than the better offloading peer.
    pub fn lead(self) -> Option<f64> {
        Some(self.best_peer()? / self.median(Column::Kernlift)?)
    }

    pub fn kernlift_is_right(self) -> bool {
        let ours = [Column::Kernlift, Column::Cuda, Column::Kernels, Column::Cold, Column::Warm];
        ours.into_iter().all(|column| self.trouble(column).is_none())
    }
}

pub struct Results {
    path: PathBuf,
    rows: BTreeMap<String, BTreeMap<Column, Cell>>,
}

fn key(case: &Case, size: Size) -> String {
    format!("{} {}", case.name, case.arguments(size))
}

impl Results {
    pub fn open(path: PathBuf) -> Result<Self, Failure> {
        let rows = if path.exists() { serde_json::from_slice(&std::fs::read(&path)?)? } else { BTreeMap::new() };
        Ok(Self { path, rows })
    }

    pub fn save(&self) -> Result<(), Failure> {
        Ok(std::fs::write(&self.path, serde_json::to_vec(&self.rows)?)?)
    }

    pub fn row(&self, case: &Case, size: Size) -> Row<'_> {
        Row { cells: self.rows.get(&key(case, size)), tolerance: case.tolerance }
    }

    pub fn record(&mut self, case: &Case, size: Size, column: Column, cell: Cell) {
        self.rows.entry(key(case, size)).or_default().insert(column, cell);
    }

    pub fn device(&self) -> &str {
        self.rows.values().flat_map(BTreeMap::values).find_map(|cell| cell.device.as_deref()).unwrap_or("not recorded")
    }
}
