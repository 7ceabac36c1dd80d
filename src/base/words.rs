//! The words of C text that kernlift itself has written.

/// The identifiers of our own C, each with the code before it.
pub fn identifiers(code: &str) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    let mut rest = code;
    while let Some(first) = rest.chars().next() {
        let length = if rest.starts_with("/*") {
            rest.find("*/").map_or(rest.len(), |end| end + 2)
        } else if matches!(first, '"' | '\'') {
            literal_length(rest)
        } else if is_name_part(first) {
            rest.find(|c| !is_name_part(c)).unwrap_or(rest.len())
        } else {
            first.len_utf8()
        };
        if is_name_start(first) {
            found.push((&code[..code.len() - rest.len()], &rest[..length]));
        }
        rest = &rest[length..];
    }
    found
}

pub fn is_name_start(character: char) -> bool {
    character.is_ascii_alphabetic() || character == '_'
}

pub fn is_name_part(character: char) -> bool {
    is_name_start(character) || character.is_ascii_digit()
}

fn literal_length(code: &str) -> usize {
    let mut end = 1;
    while let Some(byte) = code.as_bytes().get(end) {
        match byte {
            _ if *byte == code.as_bytes()[0] => return end + 1,
            b'\\' => end += 2,
            _ => end += 1,
        }
    }
    code.len()
}
