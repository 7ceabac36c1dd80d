//! Searches the runtime's sizes on a real device, with the program's own calls.
//!
//! A first run lists the calls by mark and shape. In a second, one call of each class is repeated with other sizes
//! before it commits, and each result is compared with that of the default sizes.

mod channel;
pub mod file;
mod search;

use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

pub use channel::Shape;
pub use search::{Search, spelled};

use crate::pipeline::{Outcome, Request, Stop};
use crate::verify::process::Run;
use crate::verify::{Program, Trial, copy_edited_kernels, with_runtime};
use crate::workspace::failed;
use crate::workspace::mirror::scratch_folder;
use channel::{Channel, Offer, Said, Size};
use search::{Choice, Failure};

/// Each run after the second follows one that a candidate has ended, or that left time over.
const MOST_RUNS: usize = 8;
/// The first run gets a quarter of the budget, and at least this, from its first call on.
const LEAST_LISTING: Duration = Duration::from_secs(15);
/// Smaller transfers do not show what the sizes for them do.
const LEAST_TRANSFER_BYTES: u64 = 16 << 20;

/// The scratch folder for the kernel files that the user has edited.
const KERNELS: &str = "kernels";

pub struct Tuning {
    pub device: String,
    pub classes: Vec<Class>,
    /// The first run was ended early, so later calls are unknown.
    pub is_cut_short: bool,
}

/// The calls of one mark with like shapes.
pub struct Class {
    pub mark: String,
    pub shape: Shape,
    pub calls: u64,
    /// The search is for the transfers of all marks, with this call as the sample.
    pub is_transfer: bool,
    /// Of the sizes that are searched.
    pub names: Vec<String>,
    pub search: Search,
    is_settled: bool,
}

impl Class {
    fn new(mark: &str, shape: Shape, is_transfer: bool) -> Class {
        let (names, search) = Default::default();
        Class { mark: mark.into(), shape, calls: 0, is_transfer, names, search, is_settled: false }
    }

    fn holds(&self, offer: &Offer) -> bool {
        self.mark == offer.mark && self.shape.is_like(offer.shape)
    }

    /// Its claim on the budget.
    fn weight(&self) -> f64 {
        let Shape { work, read, written } = self.shape;
        ((work as f64 + read as f64 + written as f64 + 1e5) * self.calls.max(1) as f64).sqrt()
    }
}

pub struct Tuner<'a> {
    pub trial: &'a Trial,
    pub budget: Duration,
    pub bar: &'a ProgressBar,
    /// Hears of each class when its search ends.
    pub on_settled: &'a (dyn Fn(&Class) + Sync),
}

impl Tuner<'_> {
    /// `outcome` is for verification, and has no regions.
    pub fn tune(&self, request: &Request, outcome: &Outcome) -> Result<Tuning, Stop> {
        let scratch = scratch_folder()?;
        self.bar.set_message("building");
        let files = with_runtime(outcome, "#define KERNLIFT_TUNE 1\n", "");
        let program = self.trial.program("tuned", scratch.path(), request, &files)?;

        copy_edited_kernels(outcome, &scratch.path().join(KERNELS))?;

        self.bar.set_message("listing the calls");
        let mut tuning = Tuning { device: String::new(), classes: Vec::new(), is_cut_short: false };
        let first = self.run(&program, &scratch.path().join("run"), |channel| self.list(channel, &mut tuning))?;
        if tuning.classes.is_empty() || !(first.succeeded || tuning.is_cut_short) {
            let what = if tuning.classes.is_empty() { "no call reached a device, and the" } else { "the" };
            return Err(Stop::Refused(format!("{what} program ended with {}\n{}", first.status, first.last_lines())));
        }
        let mut spent = Duration::ZERO;
        for number in 1..MOST_RUNS {
            let (mut was_ended, earlier) = (false, spent);
            let folder = scratch.path().join(format!("run{number}"));
            self.run(&program, &folder, |channel| was_ended = self.search(channel, &mut tuning, &mut spent).is_err())?;
            if !was_ended {
                // A search that ends early leaves time for those that were cut off before it.
                let is_cut_off = |class: &&mut Class| {
                    !class.search.is_complete && class.search.rejected.iter().all(|(choice, _)| !choice.is_empty())
                };
                let has_time = spent < self.budget.mul_f64(0.9);
                tuning
                    .classes
                    .iter_mut()
                    .filter(|class| has_time && is_cut_off(class))
                    .for_each(|class| class.is_settled = false);
                if tuning.classes.iter().all(|class| class.is_settled) || spent == earlier {
                    break;
                }
            }
        }
        Ok(tuning)
    }

    /// `converse` returns when it has heard that the program has ended.
    fn run(&self, program: &Program, folder: &Path, converse: impl FnOnce(&mut Channel) + Send) -> Result<Run, Stop> {
        let mut channel = Channel::create(folder).map_err(failed(folder))?;
        let end = channel.ender().map_err(failed(folder))?;
        let mut environment = vec![
            ("KERNLIFT_TUNER", folder.into()),
            ("KERNLIFT_KERNEL_DIR", folder.with_file_name(KERNELS).into()),
            ("KERNLIFT_OFFLOAD", "always".into()),
            ("KERNLIFT_TUNING", "off".into()),
            ("KERNLIFT_STATS", folder.join("statistics.json").into()),
            ("KERNLIFT_VERIFY_REPORT", folder.join("report.jsonl").into()),
        ];
        environment.extend(self.trial.tolerance_setting());
        let trial = Trial { limit: self.trial.limit + self.budget, ..self.trial.clone() };
        std::thread::scope(|scope| {
            scope.spawn(|| converse(&mut channel));
            let run = trial.run(program, &environment);
            end();
            run
        })
    }

    fn list(&self, channel: &mut Channel, tuning: &mut Tuning) {
        let (mut start, mut is_cpu) = (None, false);
        while let Said::Offer(offer) = channel.listen() {
            let classes = &mut tuning.classes;
            let position = classes.iter().position(|class| class.holds(&offer)).unwrap_or_else(|| {
                classes.push(Class::new(&offer.mark, offer.shape, false));
                classes.len() - 1
            });
            classes[position].calls += 1;
            (tuning.device, is_cpu) = (offer.device, offer.is_cpu);
            tuning.is_cut_short =
                start.get_or_insert_with(Instant::now).elapsed() > (self.budget / 4).max(LEAST_LISTING);
            channel.tell(if tuning.is_cut_short { "stop" } else { "go" });
        }
        let bytes = |class: &&Class| class.shape.read.saturating_add(class.shape.written);
        let largest = tuning.classes.iter().max_by_key(bytes).filter(|class| bytes(class) >= LEAST_TRANSFER_BYTES);
        let transfers = largest.filter(|_| !is_cpu).map(|class| Class::new(&class.mark, class.shape, true));
        tuning.classes.extend(transfers);
    }

    /// Fails if the program ends in the middle of an attempt.
    fn search(&self, channel: &mut Channel, tuning: &mut Tuning, spent: &mut Duration) -> Result<(), Failure> {
        while let Said::Offer(offer) = channel.listen() {
            let open: f64 = tuning.classes.iter().filter(|class| !class.is_settled).map(Class::weight).sum();
            let Some(class) = tuning.classes.iter_mut().find(|class| !class.is_settled && class.holds(&offer)) else {
                channel.tell(if open == 0.0 && tuning.is_cut_short { "stop" } else { "go" });
                continue;
            };
            let (start, before) = (Instant::now(), *spent);
            let share = self.budget.saturating_sub(before).mul_f64((class.weight() / open).min(1.0));
            channel.tell("hold");
            let Said::Sizes(mut sizes) = channel.listen() else { return Err(Failure::Ended) };
            sizes.retain(|size| size.is_transfer == class.is_transfer && !is_switched_off(size, &offer));
            // Thresholds have wide ranges, and mostly repeat what a switch does.
            sizes.sort_by_key(|size| size.most > 1 << 16);
            class.search.needs_warming = offer.is_cpu || class.is_transfer;
            class.names = sizes.iter().map(|size| size.name.clone()).collect();

            let (order, mark) = (if class.is_transfer { "send" } else { "try" }, class.mark.clone());
            let mut attempt = |choice: &Choice| {
                self.bar.set_position((before + start.elapsed()).as_millis() as u64);
                self.bar.set_message(format!("{mark} {}", spelled(choice)));
                channel.tell(&format!("{order} {}", spelled(choice)));
                match channel.listen() {
                    Said::Took(time) => Ok(time),
                    Said::Rejected(reason) => Err(Failure::Rejected(reason)),
                    _ => Err(Failure::Ended),
                }
            };
            // The first attempt's results are the reference.
            let result = attempt(&Choice::new()).and_then(|_| {
                let mut measure =
                    |choice: &Choice| if start.elapsed() > share { Err(Failure::OutOfTime) } else { attempt(choice) };
                class.search.run(&sizes, &mut measure)
            });
            *spent += start.elapsed();
            match result {
                Err(Failure::Ended) => return result,
                Err(Failure::Rejected(reason)) => {
                    class.search.best.clear();
                    class.search.rejected.push((Choice::new(), reason));
                    class.search.times = None;
                }
                _ => {}
            }
            class.is_settled = true;
            (self.on_settled)(class);
            channel.tell("go");
        }
        Ok(())
    }
}

/// The table turns work-group code off for CPU devices, some of which compile it wrongly for some inputs only.
fn is_switched_off(size: &Size, offer: &Offer) -> bool {
    offer.is_cpu && size.value <= 1
}
