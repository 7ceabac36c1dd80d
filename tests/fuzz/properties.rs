//! What must hold of kernlift's own readers for any bytes, beyond that they return.

use kernlift::base::Edit;
use kernlift::front::{Translator, Unit, opencl};
use kernlift::source::outline::Outline;
use kernlift::source::{Written, kernel_file, marks, places, statements, undo};

pub type Property = fn(&[u8]);

pub const ALL: [(&str, Property); 5] = [
    ("declarations", declarations),
    ("marks", clauses),
    ("undo", undoing),
    ("kernels", kernel_files),
    ("typing", typing),
];

fn declarations(bytes: &[u8]) {
    let unit = Unit::new(0, bytes.into());
    let pragmas = statements::pragmas(&unit);
    let mut end = 0;
    for declaration in &unit.declarations {
        let span = declaration.span;
        assert!(end <= span.start && span.start < span.end && span.end as usize <= unit.tokens.len());
        assert!((end..span.start).all(|token| unit.text(token) == b";"), "a token belongs to no declaration");
        assert!(declaration.body.is_none_or(|body| (span.start..span.end).contains(&body)));
        end = span.end;
        _ = declaration.body.map(|body| Outline::of(&unit, body, &pragmas, &[]));
    }
}

fn clauses(bytes: &[u8]) {
    for text in [bytes.into(), [b"#pragma kernlift kernel ", bytes].concat(), [b"/* kernlift data ", bytes].concat()] {
        let written = Written::new(text);
        for mark in marks::find(&written) {
            assert!(mark.range.end <= written.text.len());
            if let Ok(marks::Request::Kernel(mut clauses)) = mark.request {
                assert!(clauses.expressions().all(|expression| !expression.is_empty()));
            }
        }
    }
}

fn undoing(bytes: &[u8]) {
    let written = Written::new(bytes.into());
    places::boundaries(&written);
    let deletions = undo::deletions(&written);
    assert!(deletions.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start));
    for removed in deletions.iter().map(|deletion| String::from_utf8_lossy(&bytes[deletion.range.clone()])) {
        assert!(removed.contains("kernlift"), "the user's own text is removed");
    }
    assert!(Edit::apply(&deletions, bytes).len() <= bytes.len());
}

fn kernel_files(bytes: &[u8]) {
    let (text, unit) = (String::from_utf8_lossy(bytes), Unit::new(0, bytes.into()));
    for kernel in opencl::signatures(&unit).into_iter().flatten() {
        kernel_file::uses_groups(&text, &unit, &kernel.name);
        if let Ok(adapted) = kernel_file::adapt(&text, &kernel, 2) {
            assert_eq!(adapted.matches('\n').count(), text.matches('\n').count(), "a line has moved");
        }
    }
}

fn typing(bytes: &[u8]) {
    let units = [Unit::new(0, bytes.into())];
    let translator = Translator::new(&units);
    for name in units[0].declarations.iter().filter_map(|declaration| declaration.function_name()) {
        _ = translator.function(0, name);
    }
}
