//! The names of Python's packages and modules, as requirements and imports give them.

use std::collections::BTreeSet;

use regex::Regex;
use swemill_task::Tree;

use crate::manifest::text;
use crate::repair::requirement_for;

/// The package that a requirement such as `Pillow[xmp]>=5` asks for, in small letters.
pub fn package_in(requirement: &str) -> String {
    let name = requirement.split(['=', '<', '>', '~', '!', ';', '[', ' ']).next();
    name.unwrap_or_default().to_lowercase()
}

/// The name under which PyPI has a module, in small letters.
pub fn package_of(module: &str) -> String {
    package_in(requirement_for(module))
}

/// What the groups of `pattern` match in any of the Python files.
pub fn modules_matching(tree: &Tree, pattern: &str) -> BTreeSet<String> {
    let Ok(import) = Regex::new(pattern) else { return BTreeSet::new() };
    let mut modules = BTreeSet::new();
    for path in tree.paths().filter(|it| it.ends_with(".py")) {
        let text = text(tree, path);
        let found = import.captures_iter(&text).filter_map(|it| it.iter().skip(1).flatten().next());
        modules.extend(found.map(|it| it.as_str().to_owned()));
    }
    modules
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn package_of_a_module_is_a_bare_name() {
        let packages = ["pkg_resources", "PIL", "netCDF4"].map(package_of);
        assert_eq!(packages, ["setuptools", "pillow", "netcdf4"]);
    }
}
