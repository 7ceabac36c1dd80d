//! Changed files as one workspace edit, as far as the editor can make it.

use std::collections::HashMap;

use gen_lsp_types::{self as lsp, DocumentChange, Position, TextEdit, WorkspaceEdit};

use super::buffers::Buffers;
use super::client::Abilities;
use crate::pipeline::{File, is_generated};

/// Past the end of any file.
const END: Position = Position { line: i32::MAX as u32, character: 0 };

/// The edit, and the generated files that it cannot create or delete, which the server has to.
pub fn split(files: Vec<File>, buffers: &Buffers, can: &Abilities) -> (WorkspaceEdit, Vec<File>) {
    let is_editable = |file: &File| match file.after {
        Some(_) => can.creates_files || file.path.exists() || buffers.documents.contains_key(&file.path),
        None => can.deletes_files,
    };
    let (mut files, rest): (Vec<_>, _) = files.into_iter().partition(is_editable);
    // If the editor gives up half-way, no source includes a file that is missing.
    files.sort_by_key(|file| (file.after.is_none(), !file.after.as_deref().is_some_and(is_generated)));
    let (mut steps, mut unversioned) = (Vec::new(), HashMap::new());
    for file in &files {
        let (uri, open) = (buffers.uri(&file.path), buffers.documents.get(&file.path));
        let Some(after) = &file.after else {
            let options = lsp::DeleteFileOptions { recursive: None, ignore_if_not_exists: Some(true) };
            steps.push(DocumentChange::from(lsp::DeleteFile::new(uri, Some(options), None)));
            continue;
        };
        let is_new = open.is_none() && !file.path.exists();
        steps.extend(is_new.then(|| lsp::CreateFile::new(uri.clone(), None, None).into()));
        let edits = buffers.with_text(&file.path, |text| match text.successor(after) {
            new if is_new => vec![TextEdit::new(lsp::Range::default(), new)],
            // The editor may hold an unsaved version that it has not told this server about.
            new if open.is_none() && is_generated(after) => {
                vec![TextEdit::new(lsp::Range::new(Position::default(), END), new)]
            }
            new => text.edits_to(&new),
        });
        if can.versioned_edits {
            let name = lsp::TextDocumentIdentifier::new(uri);
            let name = lsp::OptionalVersionedTextDocumentIdentifier::new(open.map(|open| open.version), name);
            steps.push(lsp::TextDocumentEdit::new(name, edits.into_iter().map(lsp::Edit::from).collect()).into());
        } else {
            unversioned.insert(uri, edits);
        }
    }
    let edit = match can.versioned_edits {
        true => WorkspaceEdit { document_changes: Some(steps), ..WorkspaceEdit::default() },
        false => WorkspaceEdit { changes: Some(unversioned), ..WorkspaceEdit::default() },
    };
    (edit, rest)
}
