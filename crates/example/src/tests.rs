//! What is read from tests of each language. The tests of the binary run such scripts.

use swemill_task::{
    Claim, ExampleKind, Failure, InMemory, Layout, Recipe, Script, ScriptRun, ScriptRunner, Site,
    TestId, Tree, Trees,
};

use crate::walk::{Choice, Walk};
use crate::{FailingTest, Project, Search, Vocabulary, dialect};

/// The first try at an example, its command, and its subject. The test is in the last of `files`, and
/// fails on the lines that have the word FAILS.
fn example(files: &[(&str, &str)], id: &str, names: &[&str], told: &str) -> String {
    let shown = |(script, claim): (Script, Claim)| {
        format!("{}$ {}\nabout {}", script.code, script.command, claim.subject)
    };
    drafted(files, id, names, told).map_or("none".into(), shown)
}

fn drafted(
    files: &[(&str, &str)],
    id: &str,
    names: &[&str],
    told: &str,
) -> Option<(Script, Claim)> {
    with_project(files, id, names, told, |project, test| {
        let dialect = dialect::for_test(project, test).unwrap();
        let of_kind = |kind| {
            let draft = Walk::draft(project, dialect, test, Choice::of(kind), None)?;
            let extras = &draft.choices()[0];
            let script = draft.scripts(project, extras).into_iter().next()?;
            Some((script, draft.claim(project, &draft.listing(extras))))
        };
        let tests = dialect.rules().has_test_form.then_some(ExampleKind::Test);
        [ExampleKind::Script].into_iter().chain(tests).find_map(of_kind)
    })
}

fn with_project<T>(
    files: &[(&str, &str)],
    id: &str,
    names: &[&str],
    told: &str,
    use_it: impl FnOnce(&Project<'_>, &FailingTest) -> T,
) -> T {
    let mut tree = Tree::default();
    files.iter().for_each(|(path, text)| tree.write(path, text.as_bytes().to_vec()));
    let (path, text) = files[files.len() - 1];
    let runner = if path.ends_with(".py") { "pytest" } else { "other" };
    let recipe = Recipe::parse(&format!(
        "language = 'any'\ntoolchain = []\ntest = {{ runner = '{runner}', command = 'test' }}\n\
         paths = {{ source = ['.'], tests = ['tests', 'src/test', '*_test.go'] }}"
    ))
    .unwrap();
    let layout = Layout::new(&recipe.paths).unwrap();
    let lines = text.lines().enumerate().filter(|it| it.1.contains("FAILS"));
    let (message, parameters) = told.split_once(" with ").unwrap_or((told, ""));
    let (parameters, fixtures) = parameters.split_once("fixtures ").unwrap_or((parameters, ""));
    let pairs = |text: &str| {
        let pairs = text.split(';').filter_map(|it| it.split_once('='));
        pairs.map(|it| (it.0.into(), it.1.into())).collect()
    };
    let test = FailingTest {
        id: TestId(id.into()),
        site: Site {
            path: path.into(),
            names: names.iter().map(|it| it.to_string()).collect(),
            example: text.lines().position(|it| it.contains(">>>")),
        },
        failure: Failure {
            message: message.into(),
            frames: lines.map(|it| (path.to_owned(), it.0 + 1)).collect(),
            parameters: pairs(parameters),
            fixtures: pairs(fixtures),
            compared: None,
        },
    };
    let project = Project {
        recipe: &recipe,
        layout: &layout,
        vocabulary: &Vocabulary::read(&tree, &layout, &InMemory).unwrap(),
        trees: &Trees { start: tree.clone(), solved: tree.clone(), tested: tree },
        blobs: &InMemory,
        is_real: false,
        lacks_feature: false,
        suite_files: None,
        seed: 0,
        cache: Default::default(),
    };
    use_it(&project, &test)
}

const SHOP: (&str, &str) = ("shop/__init__.py", "from ._cart import Cart\ndef total(a): pass\n");
const CART: (&str, &str) =
    ("shop/_cart.py", "class Cart:\n    def add(self, a): pass\n    def size(self): pass\n");

#[test]
fn value_that_is_written_into_a_sentence_keeps_its_meaning() {
    let test = "from shop import total\n\ndef test_it():\n    text = 'ab' * 8\n    count = 1 + 2\n    \
        assert total(text.encode(), count) == 2 * count  # FAILS\n";
    let files = [SHOP, ("tests/test_a.py", test)];
    let (_, claim) =
        drafted(&files, "tests/test_a.py::test_it", &["test_it"], "assert 1 == 6").unwrap();
    assert_eq!(claim.actual, "total(('ab' * 8).encode(), 1 + 2)");
    assert_eq!(claim.expected, "2 * (1 + 2)");
}

#[test]
fn object_that_another_step_has_got_is_not_written_as_a_new_one() {
    let test = "import io\nfrom shop import total\n\ndef test_it():\n    log = io.StringIO()\n    sum = total(log)\n    \
        assert log.getvalue() == sum  # FAILS\n";
    let files = [SHOP, ("tests/test_a.py", test)];
    let (_, claim) =
        drafted(&files, "tests/test_a.py::test_it", &["test_it"], "assert '' == 'a'").unwrap();
    assert_eq!(claim.actual, "log.getvalue()");
}

#[test]
fn variable_that_a_function_changes_is_not_written_as_its_first_value() {
    let test = "import { total } from '../src';\ntest('a', () => {\n  let calls = 0;\n  \
        const sum = total(() => ++calls);\n  expect(calls + sum).toBe(2); // FAILS\n});\n";
    let made = drafted(&[INDEX, ("tests/a.test.js", test)], "tests/a.test.js::a", &["a"], "");
    assert_eq!(made.unwrap().1.actual, "calls + sum");
}

#[test]
fn package_stays_imported_beside_its_module_under_another_name() {
    let test = "import os\nimport os.path as paths\nfrom shop import total\n\ndef test_it():\n    \
        assert total(paths.sep, os.curdir) == 2  # FAILS\n";
    let files = [SHOP, ("tests/test_a.py", test)];
    let shown = example(&files, "tests/test_a.py::test_it", &["test_it"], "assert 1 == 2");
    assert!(shown.contains("import os\nimport os.path as paths\n"), "{shown}");
}

#[test]
fn check_that_denies_a_call_claims_the_opposite_of_that_call() {
    let claim = |check: &str| {
        let test =
            format!("use shop::total;\n\n#[test]\nfn a() {{\n    assert!({check}); // FAILS\n}}\n");
        let manifest = ("Cargo.toml", "[package]\nname = \"shop\"\n");
        let files = [manifest, ("src/lib.rs", "pub fn total() {}\n"), ("tests/a.rs", &test)];
        let claim = drafted(&files, "tests/a.rs::a", &["a"], "").unwrap().1;
        format!("{} {:?}", claim.actual, claim.relation)
    };
    assert_eq!(claim("!total().contains(1)"), "total() Lacks");
    assert_eq!(claim("!total().is_ok()"), "total().is_ok() IsFalse");
}

#[test]
fn value_that_is_written_out_is_the_expectation_beside_a_buffer_that_was_filled() {
    let test = "use shop::total;\n\n#[test]\nfn a() {\n    let mut sum = [0; 2];\n    total(&mut sum);\n    \
                assert_eq!(b\"ab\", &sum); // FAILS\n}\n";
    let manifest = ("Cargo.toml", "[package]\nname = \"shop\"\n");
    let files = [manifest, ("src/lib.rs", "pub fn total() {}\n"), ("tests/a.rs", test)];
    let claim = drafted(&files, "tests/a.rs::a", &["a"], "").unwrap().1;
    assert_eq!([claim.actual, claim.expected], ["&sum", "b\"ab\""]);
}

#[test]
fn fixtures_are_written_out_and_parameters_unrolled() {
    let conftest = "import pytest\nfrom shop._cart import Cart\n\n@pytest.fixture(params=[list, set])\n\
        def cart(request, tmp_path):\n    with Cart(request.param, tmp_path) as made:\n        yield made\n";
    let test = r#"
import json
import pytest

@pytest.mark.parametrize("item, size", [("a", 1), ("bb", 2)])
def test_size(cart, monkeypatch, item, size):
    unused = json.dumps(1)
    monkeypatch.setenv("SHOP", "x")
    assert cart.is_empty
    cart.add(item)
    assert cart.size() == size, "why"  # FAILS
    assert False
"#;
    let files = [SHOP, CART, ("tests/conftest.py", conftest), ("tests/test_a.py", test)];
    let told = "assert 1 == 2 with cart=<class 'set'>;item='bb';size=2";
    insta::assert_snapshot!(example(&files, "tests/test_a.py::test_size[set-bb-2]", &["test_size"], told), @r#"
    # repro.py
    import os
    import pathlib
    import tempfile
    from shop import Cart

    tmp_path = pathlib.Path(tempfile.mkdtemp())
    with Cart(set, tmp_path) as made:
        cart = made
        os.environ["SHOP"] = "x"
        cart.add('bb')
        result = cart.size()
        assert result == 2, f"got {result!r}"
    $ python repro.py
    about Cart.size
    "#);
}

#[test]
fn inherited_test_has_the_members_of_its_own_class_and_helpers_are_entered() {
    let test = r#"
import unittest
from shop import Cart, total

class Base(unittest.TestCase):
    price = 1
    def setUp(self):
        self.cart = Cart()
    def check(self, text, wanted=0):
        self.assertEqual(wanted, total(text) * self.price)  # FAILS
    def test_total(self):
        for text, wanted in [("1", 1), ("""2
  3""", 5)]:
            with self.subTest(text):
                self.check(text, wanted=wanted)  # FAILS

class Dear(Base):
    price = 9
"#;
    let files = [SHOP, CART, ("tests/test_a.py", test)];
    insta::assert_snapshot!(example(&files, "tests/test_a.py::Dear::test_total", &["Base", "test_total"], "5 != 4"), @r#"
    # repro.py
    from shop import total

    price = 9

    result = total("""2
      3""") * price
    assert result == 5, f"got {result!r}"
    $ python repro.py
    about total
    "#);
}

#[test]
fn expected_exception_and_captured_output_need_no_pytest() {
    let test = r#"
import pytest, shop

async def test_refusal(capsys):
    with pytest.raises(ValueError, match="no") as info:
        await shop.total(-1)
    assert str(info.value) in capsys.readouterr().err  # FAILS
"#;
    let files = [SHOP, CART, ("tests/test_a.py", test)];
    insta::assert_snapshot!(example(&files, "tests/test_a.py::test_refusal", &["test_refusal"], ""), @r#"
    # repro.py
    import asyncio
    import contextlib
    import io
    import re
    import shop

    async def main():
        with contextlib.redirect_stdout(io.StringIO()) as stdout, contextlib.redirect_stderr(io.StringIO()) as stderr:
            try:
                await shop.total(-1)
            except ValueError as e:
                info = e
                assert re.search("no", str(e)), f"got {e!r}"
            else:
                raise AssertionError("no exception")
            result = stderr.getvalue()
            assert str(info) in result, f"got {result!r}"


    asyncio.run(main())
    $ python repro.py
    about shop.total
    "#);
}

#[test]
fn test_that_needs_the_fixture_of_a_plug_in_gives_no_script() {
    let test = "import shop\ndef test_a(server):\n    assert shop.total(server.url)  # FAILS\n";
    let files = [SHOP, ("tests/test_a.py", test)];
    assert_eq!(example(&files, "tests/test_a.py::test_a", &["test_a"], ""), "none");
}

#[test]
fn plain_value_of_a_plug_in_and_the_log_stand_in_a_script() {
    let test = "import shop\ndef test_a(backend, caplog):\n    count = 0\n    def add():\n        \
        nonlocal count\n        count += 1\n    assert shop.total(backend, add) == len(caplog.records)  # FAILS\n";
    let (files, told) = ([SHOP, ("tests/test_a.py", test)], "no with fixtures backend='trio'");
    insta::assert_snapshot!(example(&files, "tests/test_a.py::test_a", &["test_a"], told), @r#"
    # repro.py
    import logging
    from logging.handlers import BufferingHandler
    import shop

    backend = 'trio'
    caplog = BufferingHandler(1000)
    logging.getLogger().addHandler(caplog)
    count = 0

    def add():
        global count
        count += 1

    result = shop.total(backend, add)
    assert result == len(caplog.buffer), f"got {result!r}"
    $ python repro.py
    about shop.total
    "#);
}

#[test]
fn fixtures_of_plugins_and_of_imported_source_are_written_out() {
    let plugin = "import pytest\nfrom shop import Cart\n\ndef filled(cart):\n    return cart\n\n\
                  @pytest.fixture\ndef cart():\n    return filled(Cart())\n";
    for (path, text, import) in [
        ("conftest.py", "pytest_plugins = ['pytester', 'shop.testing']\n", ""),
        ("pyproject.toml", "[project.entry-points.pytest11]\nmy-shop = \"shop.testing\"\n", ""),
        ("setup.py", "setup(entry_points={'pytest11': ['shop = shop.testing']})\n", ""),
        ("pytest.ini", "[pytest]\naddopts = -p no:warnings -p shop.testing\n", ""),
        ("README.md", "", "from shop.testing import *\n"),
    ] {
        let test = format!("{import}def test_a(cart):\n    assert cart.size() == 1  # FAILS\n");
        let files =
            [SHOP, CART, ("shop/testing.py", plugin), (path, text), ("tests/test_a.py", &test)];
        let found = example(&files, "tests/test_a.py::test_a", &["test_a"], "");
        let has = |part: &str| found.contains(part);
        assert!(has("from shop.testing import filled") && has("filled(Cart())"), "{path}: {found}");
    }
}

#[test]
fn claim_is_not_about_a_stored_value_or_the_type_of_an_earlier_object() {
    let claim = |last: &str| {
        let test =
            format!("from shop import Cart\ndef test_a():\n    a = Cart()\n    {last}  # FAILS\n");
        let files = [SHOP, CART, ("tests/test_a.py", &test)];
        drafted(&files, "tests/test_a.py::test_a", &["test_a"], "").unwrap().1
    };
    assert_ne!(claim("a['b'] = '7'").actual, "'7'");
    assert_eq!(claim("assert a.size() == 1").subject, "Cart.size");
    assert_eq!(claim("assert a.add(1).size() == 1").subject, "size");
}

#[test]
fn check_of_a_length_says_what_it_expects() {
    let [go, bound] = ["require.Len(t, Total(), 3)", "assert.Len(Total(), 3)"].map(|check| {
        let test = format!("package shop\nfunc TestA(t *testing.T) {{\n\t{check} // FAILS\n}}\n");
        drafted(&[MODULE[0], MODULE[1], ("a_test.go", &test)], "TestA", &["TestA"], "")
    });
    let test = "import { total } from '../src';\ntest('a', () => {\n  expect(total()).toHaveLength(3); // FAILS\n});\n";
    let js = drafted(&[INDEX, ("tests/a.test.js", test)], "tests/a.test.js::a", &["a"], "");
    let claims = [go, bound, js]
        .map(|it| it.map(|(_, it)| format!("{} {}", it.actual, it.expected)).unwrap());
    assert_eq!(claims, ["len(Total()) 3", "len(Total()) 3", "total().length 3"]);
}

#[test]
fn check_of_any_go_library_says_what_it_expects() {
    for check in [
        "if diff := cmp.Diff(3, Total(), options); diff != \"\" { t.Error(diff) }",
        "is.Equal(Total(), 3)",
        "c.Assert(Total(), qt.Equals, 3)",
        "So(Total(), ShouldEqual, 3)",
        "g.Expect(Total()).To(Equal(3))",
    ] {
        let test = format!("package shop\nfunc TestA(t *testing.T) {{\n\t{check} // FAILS\n}}\n");
        let made = drafted(&[MODULE[0], MODULE[1], ("a_test.go", &test)], "TestA", &["TestA"], "");
        let claim = made.unwrap().1;
        assert_eq!([claim.actual, claim.expected], ["Total()", "3"], "{check}");
    }
}

#[test]
fn decorators_give_a_python_example_its_row_its_mocks_and_its_contexts() {
    let test = "from unittest import mock\nfrom freezegun import freeze_time\nfrom shop import total\n\n\
        class Sums(TestCase):\n    @data(('ab', 2))\n    @freeze_time('2020-01-01')\n    @mock.patch('os.getuid')\n    \
        @mock.patch('os.sep', '/')\n    @mock.patch.object(total, 'rate')\n    \
        def test_it(self, rate, user, text, size):\n        self.assertEqual(total(text, rate, user), size)  # FAILS\n";
    let files = [SHOP, ("tests/test_a.py", test)];
    let shown = example(&files, "tests/test_a.py::Sums::test_it_1_ab", &["Sums", "test_it"], "");
    for line in [
        "rate = mock.patch.object(total, 'rate').start()",
        "user = mock.patch('os.getuid').start()",
        "with freeze_time('2020-01-01'):",
        "total('ab', rate, user)",
    ] {
        assert!(shown.contains(line), "{shown}");
    }
}

#[test]
fn example_in_documentation_imports_its_names_from_the_package() {
    let cart = "class Cart:\n    '''A cart.\n\n    >>> cart = Cart()\n    >>> cart.add(2)\n    >>> cart.size()\n    1\n    >>> print(cart)\n    x\n    '''\n    def size(self): pass\n";
    let told = ">>> cart.size()\nExpected:\n1\nGot:\n0";
    insta::assert_snapshot!(example(&[SHOP, ("shop/_cart.py", cart)], "shop/_cart.py::shop._cart.Cart", &["Cart"], told), @r#"
    # repro.py
    from shop import Cart

    cart = Cart()
    cart.add(2)
    result = cart.size()
    assert result == 1, f"got {result!r}"
    $ python repro.py
    about Cart.size
    "#);
}

const INDEX: (&str, &str) =
    ("src/index.js", "export class Cart { size() {} }\nexport function total() {}\n");

#[test]
fn hooks_and_one_row_of_jest_become_a_script_at_the_root() {
    let test = r#"
import { describe, it, expect } from 'vitest';
import { Cart, total } from '../src';
describe('cart', () => {
  let cart;
  it('is new', () => { expect(total(0)).toBe(0); });
  it.each([['a', 1], ['bb', 22]])('sizes %s', async (item, size) => {
    await cart.add({ item });
    expect(cart.size()).toEqual(size); // FAILS
  });
  beforeEach(() => { cart = new Cart(); });
});
"#;
    insta::assert_snapshot!(example(&[INDEX, ("tests/a.test.js", test)], "cart sizes bb", &["cart", "sizes bb"], "Expected: 22"), @r#"
    // repro.mjs
    import assert from 'node:assert';
    import { Cart } from './src/index.js';

    async function main() {
      let cart = new Cart();
      await cart.add({ item: 'bb' });
      assert.strictEqual(cart.size(), 22);
    }

    main();
    $ node repro.mjs
    about Cart.size
    "#);
}

#[test]
fn script_that_starts_a_server_ends_itself() {
    let test = r#"
import { Cart } from '../src';
import http from 'http';
it('sizes', async () => {
  const cart = new Cart(http.createServer().listen(4000));
  expect(await cart.size()).toEqual(3); // FAILS
});
"#;
    let script = example(&[INDEX, ("tests/a.test.js", test)], "sizes", &["sizes"], "Expected: 3");
    assert!(script.contains("main().then(() => process.exit());"), "{script}");
}

#[test]
fn subtest_of_tape_and_a_row_of_objects_are_followed() {
    let test = r#"
var test = require('tape');
var shop = require('..');
var cases = [{ text: '1', sum: 1 }, { text: '2+3', sum: 5 }];
test('total', function (t) {
  cases.forEach(function (row) {
    t.test('of ' + row.text, function (st) {
      st.plan(1);
      st.deepEqual(shop.total(row.text), [row.sum], 'adds'); // FAILS
    });
  });
});
"#;
    insta::assert_snapshot!(example(&[INDEX, ("tests/a.js", test)], "total of 2+3", &["total"], ""), @r#"
    // repro.js
    const assert = require('node:assert');
    var shop = require('./');

    assert.deepEqual(shop.total('2+3'), [5]);
    $ node repro.js
    about shop.total
    "#);
}

#[test]
fn test_that_needs_its_runners_mocks_stays_one_small_test() {
    let test = "import { total } from '../src';\ntest('other', () => {});\ntest('calls back', () => {\n  const seen = jest.fn();\n  total(1, seen);\n  expect(total(2)).toBe(2);\n  expect(seen).toHaveBeenCalled(); // FAILS\n});\n";
    insta::assert_snapshot!(example(&[INDEX, ("tests/a.test.js", test)], "calls back", &["calls back"], ""), @r#"
    // tests/repro.test.js
    import { total } from '../src';

    test('the problem', async () => {
      const seen = jest.fn();
      total(1, seen);
      expect(seen).toHaveBeenCalled();
    });
    $ test tests/repro.test.js
    about total
    "#);
}

const MODULE: [(&str, &str); 2] = [
    ("go.mod", "module example.org/shop\n"),
    (
        "shop.go",
        "package shop\nfunc Total(a string, b uint8) (int, error) { return 0, nil }\nfunc round(a int) int { return a }\n",
    ),
];

#[test]
fn one_row_of_a_go_table_becomes_a_call_from_outside() {
    let test = r#"package shop
import ("testing"; "github.com/stretchr/testify/require")
func TestTotal(t *testing.T) {
	tests := []struct{ name, in string; tax uint8; want int }{
		{"one", "1", 0, 1},
		{name: "a sum", in: "2+3", want: 5},
	}
	for _, tt := range tests {
		tt := tt
		t.Run(tt.name, func(t *testing.T) {
			got, err := Total(tt.in, tt.tax)
			require.NoError(t, err)
			if got != tt.want {
				t.Errorf("%s: got %d", tt.name, got) // FAILS
			}
		})
	}
}
"#;
    insta::assert_snapshot!(example(&[MODULE[0], MODULE[1], ("shop_test.go", test)], "TestTotal/a_sum", &["TestTotal"], ""), @r#"
    // repro/main.go
    package main

    import (
    	"fmt"
    	"os"

    	"example.org/shop"
    )

    func main() {
    	got, _ := shop.Total("2+3", uint8(0))
    	if got != 5 {
    		fmt.Printf("got %v\n", got)
    		os.Exit(1)
    	}
    }
    $ go run ./repro
    about Total
    "#);
}

#[test]
fn private_function_of_go_is_called_from_a_test() {
    let test = "package shop\nimport \"testing\"\nfunc TestRound(t *testing.T) {\n\tif round(1) != 1 {\n\t\tt.Fail()\n\t}\n\tif got := round(7); got != 10 {\n\t\tt.Fatal(got) // FAILS\n\t}\n}\n";
    insta::assert_snapshot!(example(&[MODULE[0], MODULE[1], ("shop_test.go", test)], "TestRound", &["TestRound"], ""), @r#"
    // repro_test.go
    package shop

    import "testing"

    func TestRepro(t *testing.T) {
    	if got := round(7); got != 10 {
    		t.Fatal(got)
    	}
    }
    $ go test -vet=off -run TestRepro ./
    about round
    "#);
}

#[test]
fn test_inside_a_crate_uses_its_public_paths_if_it_can() {
    let source = r#"
use std::str::FromStr;
pub struct Cart;
fn round(a: u8) -> u8 { a }
#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn parses() {
        for &(text, size) in &[("a", 1), ("b c", 2)] {
            assert_eq!(size, Cart::from_str(text).unwrap().size(), "for {}", text); // FAILS
        }
    }
    #[test]
    fn rounds() {
        assert!(round(7) == 10);
    }
}
"#;
    let manifest = ("Cargo.toml", "[package]\nname = 'the-shop'\nedition = '2021'\n");
    let files =
        [manifest, ("src/lib.rs", "mod cart;\npub use cart::Cart;\n"), ("src/cart.rs", source)];
    insta::assert_snapshot!(example(&files, "parses", &["tests", "parses"], "for b c"), @r#"
    // examples/repro.rs
    use std::str::FromStr;
    use the_shop::Cart;

    fn main() {
        assert_eq!(Cart::from_str("b c").unwrap().size(), 2);
    }
    $ cargo run -q --example repro
    about Cart::from_str
    "#);
    insta::assert_snapshot!(example(&files, "rounds", &["tests", "rounds"], ""), @r#"
    $ cat >> src/cart.rs <<'EOF'
    #[cfg(test)]
    mod repro {
        use super::*;

        #[test]
        fn repro() {
            assert!(round(7) == 10);
        }
    }
    EOF
    cargo test -q --lib repro::repro
    about round
    "#);
}

#[test]
fn array_of_java_is_printed_with_its_elements() {
    let test = "package shop;\nclass CartTest {\n    @Test void packs() {\n        \
        assertArrayEquals(new int[] {1}, Cart.sizes()); // FAILS\n    }\n}\n";
    let cart =
        "package shop;\npublic class Cart { public static int[] sizes() { return null; } }\n";
    let files =
        [("src/main/java/shop/Cart.java", cart), ("src/test/java/shop/CartTest.java", test)];
    let shown = example(&files, "shop.CartTest::packs", &["CartTest", "packs"], "");
    assert!(
        shown.contains("import java.util.Arrays;") && shown.contains("+ Arrays.toString("),
        "{shown}"
    );
}

#[test]
fn junit_test_becomes_a_main_method() {
    let test = r#"package shop;
import static org.junit.jupiter.api.Assertions.*;
import java.util.Map;
class CartTest {
    private Cart cart;
    @BeforeEach void fill() { this.cart = new Cart(); }
    @ParameterizedTest
    @CsvSource({"a, 1", "bb, 2"})
    void counts(String item, int size) {
        cart.add(item);
        Assertions.assertEquals(size, cart.size(), "why"); // FAILS
    }
    @Test void refuses() {
        Exception error = assertThrows(IllegalStateException.class, () -> { cart.add(null); });
        assertEquals("no", error.getMessage());
    }
}
"#;
    let files = [
        (
            "src/main/java/shop/Cart.java",
            "public class Cart { int size() { return 0; } void add(String a) {} }",
        ),
        ("src/test/java/shop/CartTest.java", test),
    ];
    insta::assert_snapshot!(example(&files, "counts[2]", &["CartTest", "counts"], ""), @r#"
    // Repro.java
    import shop.Cart;

    public class Repro {
        public static void main(String[] args) throws Exception {
            var cart = new Cart();
            cart.add("bb");
            var result = cart.size();
            assert result == 2 : "got " + result;
        }
    }
    $ javac -d /tmp/repro -cp src/main/java Repro.java && java -ea -cp /tmp/repro Repro
    about Cart.size
    "#);
    insta::assert_snapshot!(example(&files, "refuses", &["CartTest", "refuses"], "expected: <no> from getMessage"), @r#"
    // Repro.java
    import java.util.Objects;
    import shop.Cart;

    public class Repro {
        public static void main(String[] args) throws Exception {
            var cart = new Cart();
            IllegalStateException error = null;
            try {
                cart.add(null);
            } catch (IllegalStateException caught) {
                error = caught;
            }
            assert error != null : "no exception";
            var result = error.getMessage();
            assert Objects.equals(result, "no") : "got " + result;
        }
    }
    $ javac -d /tmp/repro -cp src/main/java Repro.java && java -ea -cp /tmp/repro Repro
    about Cart.add
    "#);
}

#[test]
fn class_with_the_name_of_its_base_and_a_value_that_keeps_doubling_take_no_time() {
    let doubled = "        x = x + x\n".repeat(60);
    let test = format!(
        "import unittest, shop\nclass TestCase(unittest.TestCase):\n    def test_a(self):\n        x = 1\n{doubled}        assert shop.total(x)\n"
    );
    let files = [SHOP, ("tests/test_a.py", &*test)];
    assert!(
        example(&files, "tests/test_a.py::TestCase::test_a", &["TestCase", "test_a"], "")
            .ends_with("about shop.total")
    );
}

#[test]
fn text_in_a_template_is_written_out_in_the_claim() {
    let test = "const shop = require('..');\nit('adds', () => {\n  const price = '2+3';\n  \
                assert.equal(shop.total(`(${price})`), 5); // FAILS\n});\n";
    let claim = drafted(&[INDEX, ("tests/a.js", test)], "adds", &["adds"], "").unwrap().1;
    assert_eq!(claim.actual, "shop.total(`(2+3)`)");
}

#[test]
fn test_that_a_helper_makes_from_a_table_is_found_by_its_row() {
    let test = r#"
const shop = require('..');
describe('total', () => {
  const check = (rows) => {
    rows.forEach(([text, sum]) => {
      it(`${text} is ${sum}`, () =>
        assert.equal(shop.total(text), sum)); // FAILS
    });
  };
  describe('of one', () => { check([['1', 1], ['2', 2]]); });
  describe('of two', () => { check([['1+2', 3], ['4+5', 9]]); });
});
"#;
    let found = example(
        &[INDEX, ("tests/a.js", test)],
        "total::of two::4+5 is 9",
        &["total", "of two", "4+5 is 9"],
        "",
    );
    assert!(found.contains("\n\nassert.equal(shop.total('4+5'), 9);\n$"), "{found}");
}

#[test]
fn subject_is_no_hook_of_the_example_and_no_maker_of_the_expected_value() {
    let subject = |body: &str| {
        let test = format!(
            "from shop import Cart, total\n\ndef wanted():\n    return total(1)\n\ndef test_it():\n{body}  # FAILS\n"
        );
        let files = [SHOP, CART, ("tests/test_a.py", &*test)];
        let text = example(&files, "tests/test_a.py::test_it", &["test_it"], "assert 1 == 2");
        text.rsplit_once("about ").unwrap().1.to_owned()
    };
    assert_eq!(
        subject(
            "    class Own:\n        def size(self): pass\n    made = Cart(Own)\n    made.x = 1\n    assert made.y == 2"
        ),
        "Cart"
    );
    assert_eq!(subject("    made = Cart()\n    made.x = 1\n    assert made.y == wanted()"), "Cart");
    assert_eq!(subject("    cart = Cart()\n    assert cart.inner.size() == 2"), "inner.size");
}

#[test]
fn call_in_a_branch_that_never_runs_is_no_subject() {
    let library = ("src/shop.js", "export function open() {}\nexport function close() {}\n");
    for (condition, subject) in [("true", "open"), ("false", "close")] {
        let test = format!(
            "import {{ open, close }} from '../src/shop.js';\n\ntest('opens', () => {{\n  let shop;\n  \
             if ({condition}) {{ shop = open(); }} else {{ shop = close(); }}\n  expect(shop).toBe(1); // FAILS\n}});\n"
        );
        let files = [library, ("tests/a.test.js", &test)];
        let found = example(&files, "tests/a.test.js::opens", &["opens"], "no");
        assert!(found.ends_with(&format!("about {subject}")), "{found}");
    }
}

#[test]
fn method_of_the_language_is_no_subject_although_the_library_has_its_name() {
    let library = ("src/shop.js", "export function open() {}\nexport function freeze() {}\n");
    let test = "import { open } from '../src/shop.js';\n\ntest('opens', () => {\n  const shop = open();\n  \
                expect(Object.freeze(shop)).toBe(1); // FAILS\n});\n";
    let files = [library, ("tests/a.test.js", test)];
    let found = example(&files, "tests/a.test.js::opens", &["opens"], "no");
    assert!(found.ends_with("about open"), "{found}");
}

/// Every script passes on the solved tree, and on the other from its second run on.
#[derive(Default)]
struct FailsOnce(Vec<String>);

impl ScriptRunner for FailsOnce {
    fn run(&mut self, tree: &Tree, script: &Script) -> anyhow::Result<ScriptRun> {
        let passes = tree.contains(SHOP.0) || self.0.contains(&script.code);
        self.0.extend((!passes).then(|| script.code.clone()));
        Ok(ScriptRun { passed: Some(passes), output: "AssertionError".into() })
    }

    fn reset(&mut self) {}
}

#[test]
fn script_that_starts_a_thread_is_an_example_only_if_it_fails_each_time() {
    for (step, is_example) in [("int('1')", true), ("threading.Thread(target=int)", false)] {
        let test = format!(
            "import threading\nfrom shop import total\n\ndef test_it():\n    \
             assert total({step}) == 2  # FAILS\n"
        );
        let files = [SHOP, ("tests/test_a.py", &test)];
        let find = |project: &Project<'_>, test: &FailingTest| {
            let (tests, mut runner) = (std::slice::from_ref(test), FailsOnce::default());
            let (broken, answer) = (Tree::default(), swemill_leak::Answer::default());
            Search::new(project, &mut runner, &broken, &answer).find(tests, tests).unwrap()
        };
        let found = with_project(&files, "tests/test_a.py::test_it", &["test_it"], "", find);
        assert_eq!(found.is_some(), is_example, "{step}");
    }
}

#[test]
fn go_value_that_is_written_out_is_the_expectation_on_either_side() {
    let test = "package shop\nimport . \"github.com/onsi/gomega\"\nvar _ = It(\"reads\", func() {\n\
                \tvar items Items\n\tRead(&items, \"a\")\n\tExpect(Items{\"a\"}).To(Equal(items)) // FAILS\n})\n";
    let source =
        ("shop.go", "package shop\ntype Items []string\nfunc Read(to *Items, text string) {}\n");
    let files = [MODULE[0], source, ("shop_test.go", test)];
    let (script, _) = drafted(&files, "TestShop/reads", &["\"reads\""], "").unwrap();
    assert!(script.code.contains("DeepEqual(items, shop.Items{\"a\"})"), "{}", script.code);
}
