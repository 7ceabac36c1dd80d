//! `kernlift cc`: offloads during a build, and leaves the tree alone.
//!
//! The build's own command always runs first and unchanged, so its messages, dependency files and exit status are the
//! compiler's. Where code is marked, it then runs again in silence on the rewritten text. A compilation sees one file,
//! so each marked function chooses the device inside itself, for callers anywhere. A link sees the whole program, by the
//! [`records`] of its objects, and compiles again what gains from that: helpers and regions that span files.

mod command;
mod includes;
mod records;

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rayon::prelude::*;

use crate::base::{Code, DispatchAt, Severity};
use crate::pipeline::{self, Message, Outcome, Request, Source, Stop};
use crate::workspace::mirror::{Mirror, scratch_folder};
use crate::workspace::settings::Settings;
use crate::workspace::sources::working_folder;
use crate::workspace::{self, Disk, failed};
use command::{Invocation, Stage};
use includes::Marking;
use records::Record;

/// A build's command, once it has run as it is.
pub struct Step {
    invocation: Invocation,
    inputs: Vec<Input>,
}

/// A C file on the command line, or an object that was made from one.
struct Input {
    /// The word that names it.
    word: String,
    record: Record,
    is_object: bool,
}

/// Runs the command, and gives its exit status as a shell does.
pub fn run_unchanged(words: &[OsString]) -> Result<u8, Stop> {
    let status = workspace::command(words).status();
    let status =
        status.map_err(|error| Stop::Usage(format!("cannot run the compiler `{}`: {error}", words[0].display())))?;
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

impl Step {
    /// `None` if the command compiles or links no C.
    pub fn read(words: &[OsString]) -> Option<Step> {
        let invocation = Invocation::read(words, working_folder().ok()?)?;
        let input = |word: &String| {
            let is_object = !word.ends_with(".c");
            let record = match is_object {
                true => Record::of_object(Path::new(word)).filter(|_| invocation.stage == Stage::Link)?,
                false => Record::new(invocation.source(word)?),
            };
            Some(Input { word: word.clone(), record, is_object })
        };
        let inputs: Vec<Input> = invocation.inputs().filter_map(input).collect();
        (!inputs.is_empty()).then_some(Step { invocation, inputs })
    }

    /// The project's settings are looked for from here, since a build may run outside the tree.
    pub fn first_source(&self) -> &Path {
        &self.inputs[0].record.source.path
    }

    /// Notes how the command's objects were made, once they are final.
    pub fn record_objects(self) {
        for mut input in self.inputs.into_iter().filter(|_| self.invocation.stage == Stage::Object) {
            input.record.store(&self.invocation.output_of(&input.word));
        }
    }

    /// Looks for marks without the compiler. Returns whether there is more to do.
    pub fn may_offload(&mut self, settings: &Settings) -> bool {
        for Input { record, .. } in self.inputs.iter_mut().filter(|input| !input.is_object) {
            record.marking = includes::marking(&record.source, settings);
        }
        let has = |marking| self.inputs.iter().any(|input| input.record.marking == marking);
        let is_done = matches!(&self.inputs[..], [only] if only.is_object);
        // Objects that were rewritten in place, or that write files beside themselves, cannot be made again.
        if self.invocation.stage == Stage::Link
            && (has(Marking::Rewritten) || self.inputs.iter().any(|input| input.record.has_side_files()))
        {
            self.inputs.retain(|input| !input.is_object && input.record.marking != Marking::Rewritten);
        }
        !is_done && self.inputs.iter().any(|input| input.record.marking == Marking::Possible)
    }

    /// Replaces the command's output. Returns false, and leaves no output, if a mark is refused.
    pub fn offload(&self, settings: &Settings, messages: &mut Vec<Message>) -> Result<bool, Stop> {
        let all: Vec<&Input> = self.inputs.iter().collect();
        let result = match self.invocation.stage {
            Stage::Link => self.offload_together(&all, settings, messages),
            _ => all
                .iter()
                .filter(|input| input.record.marking == Marking::Possible)
                .try_fold(true, |is_done, input| Ok(self.offload_together(&[input], settings, messages)? && is_done)),
        };
        if result != Ok(true) {
            // Otherwise the next build would find the output up to date, and without its kernels.
            let outputs = self.inputs.iter().map(|input| self.invocation.output_of(&input.word));
            outputs.filter(|path| path.is_file()).for_each(|path| _ = std::fs::remove_file(path));
        }
        result
    }

    fn offload_together(
        &self,
        inputs: &[&Input],
        settings: &Settings,
        messages: &mut Vec<Message>,
    ) -> Result<bool, Stop> {
        let sources = inputs.iter().map(|input| input.record.source.clone()).collect();
        let request = Request {
            dispatch_at: DispatchAt::Definition,
            is_partial: true,
            keeps_lines: true,
            ..settings.request(sources)
        };
        let outcome = match pipeline::rewrite(&Disk::without_progress(), &request) {
            // Each object holds what could be offloaded in it alone.
            Err(Stop::InvalidC(_)) if inputs.iter().any(|input| input.is_object) => {
                return self.without_objects(inputs, settings, messages);
            }
            outcome => outcome?,
        };
        let is_outdated = |(unit, input): (usize, &&Input)| {
            let mut files = outcome.files.iter().filter(|file| file.before.is_some() && file.units.contains(&unit));
            input.is_object && files.any(|file| input.record.is_older_than(&file.path))
        };
        if inputs.iter().enumerate().any(is_outdated) {
            return self.without_objects(inputs, settings, messages);
        }
        let is_link = self.invocation.stage == Stage::Link;
        let compiles = inputs.iter().any(|input| !input.is_object);
        let own = outcome.messages.iter().filter(|message| compiles || message.severity == Severity::Error);
        let own: Vec<Message> = own.map(|message| softened(message.clone(), is_link, settings.keep_going)).collect();
        let is_refused = own.iter().any(|message| message.severity == Severity::Error);
        messages.extend(own);
        if !is_refused && !outcome.kernels.is_empty() {
            self.run_again(inputs, &outcome)?;
        }
        Ok(!is_refused)
    }

    /// For objects whose sources have changed since, and so no longer say what is in them.
    fn without_objects(
        &self,
        inputs: &[&Input],
        settings: &Settings,
        messages: &mut Vec<Message>,
    ) -> Result<bool, Stop> {
        let sources: Vec<&Input> = inputs.iter().copied().filter(|input| !input.is_object).collect();
        if sources.is_empty() { Ok(true) } else { self.offload_together(&sources, settings, messages) }
    }

    fn run_again(&self, inputs: &[&Input], outcome: &Outcome) -> Result<(), Stop> {
        let is_changed = |unit: usize| outcome.changes().any(|file| file.units.contains(&unit));
        let changed: Vec<(usize, &Input)> =
            inputs.iter().copied().enumerate().filter(|&(unit, _)| is_changed(unit)).collect();
        let sources: Vec<&Source> = changed.iter().map(|(_, input)| &input.record.source).collect();
        let (mirror, scratch) = (Mirror::new(&sources, &outcome.texts())?, scratch_folder()?);
        let stand_in = |&(unit, input): &(usize, &Input)| {
            let text = preprocessed(&mirror, &input.record.source, &scratch.path().join(unit.to_string()))?;
            Ok((input.word.clone(), if input.is_object { compiled(&input.record.source, &text)? } else { text }))
        };
        let stand_ins = changed.par_iter().map(stand_in).collect::<Result<Vec<_>, Stop>>()?;
        succeed(&mut self.invocation.again(&stand_ins)).map(drop)
    }
}

/// A missing helper may be in another object, and under `keep_going` no refusal stops the build.
fn softened(mut message: Message, is_link: bool, keep_going: bool) -> Message {
    let awaits_link = !is_link && message.code == Code::HostCall && message.text.contains("has no body");
    if awaits_link {
        message.help = Some(
            "if another file defines it, this is offloaded when the objects are linked by `kernlift cc` \
                             (for CMake, set CMAKE_C_LINKER_LAUNCHER as well)"
                .into(),
        );
    }
    if (awaits_link || keep_going) && message.severity == Severity::Error {
        message.severity = Severity::Note;
        message.text.insert_str(0, if awaits_link { "not offloaded yet: " } else { "stays on the host: " });
    }
    message
}

/// The rewritten unit as one file, whose line markers name the real files.
fn preprocessed(mirror: &Mirror, source: &Source, folder: &Path) -> Result<PathBuf, Stop> {
    let text = succeed(mirror.compiler(source).args(["-w", "-E"]).arg(mirror.name_of(source)))?;
    let path = folder.join(source.name.file_name().unwrap_or_default()).with_extension("i");
    std::fs::create_dir(folder)
        .and_then(|()| std::fs::write(&path, mirror.with_real_paths(&text)))
        .map_err(failed(&path))?;
    Ok(path)
}

fn compiled(source: &Source, text: &Path) -> Result<PathBuf, Stop> {
    let (object, mut command) = (text.with_extension("o"), workspace::command(&source.compiler));
    command.current_dir(&source.directory).args(&source.flags);
    succeed(command.args(["-w", "-c", "-o"]).arg(&object).arg(text))?;
    Ok(object)
}

fn succeed(command: &mut Command) -> Result<Vec<u8>, Stop> {
    let done = command.stdin(Stdio::null()).output().map_err(failed(command.get_program().as_ref()))?;
    match done.status.success() {
        true => Ok(done.stdout),
        false => {
            Err(Stop::Refused(format!("the rewritten code does not build\n{}", String::from_utf8_lossy(&done.stderr))))
        }
    }
}
