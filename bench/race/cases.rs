//! The rows of `bench/cases`.

use crate::Failure;
use crate::versions::Version;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Size {
    Large,
    Small,
}

pub struct Case {
    pub name: String,
    pub program: String,
    /// Whether the program has directives for the offloading peers.
    pub races: bool,
    large: String,
    small: String,
    /// The relative difference that checksums may have.
    pub tolerance: f64,
    /// The host's versions take minutes at the large size.
    pub is_slow: bool,
    pub flags: Vec<String>,
}

impl Case {
    fn parse(line: &str) -> Result<Self, Failure> {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [name, set, program, large, small, tolerance, flags @ ..] = &fields[..] else {
            return Err(format!("bench/cases: too few fields in `{line}`").into());
        };
        Ok(Self {
            name: name.to_string(),
            program: program.to_string(),
            races: *set == "race",
            large: large.to_string(),
            small: small.to_string(),
            tolerance: tolerance.parse()?,
            is_slow: *set == "slow",
            flags: flags.iter().map(ToString::to_string).collect(),
        })
    }

    pub fn arguments(&self, size: Size) -> &str {
        match size {
            Size::Large => &self.large,
            Size::Small => &self.small,
        }
    }

    pub fn has(&self, version: Version) -> bool {
        self.races || !matches!(version, Version::Target | Version::Openacc)
    }
}

pub fn select(names: &[String]) -> Result<Vec<Case>, Failure> {
    let text = std::fs::read_to_string("bench/cases")?;
    let mut cases =
        text.lines().filter(|line| !line.starts_with('#')).map(Case::parse).collect::<Result<Vec<_>, _>>()?;
    let matches = |case: &Case, name: &str| match name {
        "race" => case.races,
        "extra" => !case.races,
        _ => case.name.starts_with(name),
    };
    if let Some(unknown) = names.iter().find(|name| !cases.iter().any(|case| matches(case, name))) {
        return Err(format!("no name in bench/cases starts with `{unknown}`").into());
    }
    cases.retain(|case| names.iter().any(|name| matches(case, name)));
    Ok(cases)
}
