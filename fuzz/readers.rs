//! Runs the property that `KERNLIFT_FUZZ` names.
#![no_main]

#[path = "../tests/fuzz/properties.rs"]
mod properties;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let wanted = std::env::var("KERNLIFT_FUZZ").unwrap_or_default();
    let (_, property) = properties::ALL.iter().find(|(name, _)| *name == wanted).expect("the name of a target");
    property(bytes);
});
