//! Ten times the size costs at most twelve times the calls, allocations and allocated bytes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use terrane_engine::Selection;

use crate::bench::Bench;

const SMALL: usize = 40;

thread_local! {
    /// Allocations and their bytes. With a parallelism of one, the engine stays on the test's thread.
    static ALLOCATED: Cell<[usize; 2]> = const { Cell::new([0; 2]) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every request goes to the system's allocator unchanged, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let [count, bytes] = ALLOCATED.get();
        ALLOCATED.set([count + 1, bytes + layout.size()]);
        // SAFETY: the caller's promises are those that `System` asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

const MEASURES: [&str; 4] = ["provider calls", "sink calls", "allocations", "allocated bytes"];

fn cost(bench: &mut Bench, work: impl FnOnce(&mut Bench)) -> [usize; 4] {
    bench.script.log.lock().clear();
    ALLOCATED.take();
    work(bench);
    let [allocations, bytes] = ALLOCATED.take();
    let sunk = bench.calls(&["begin", "intent", "barrier", "record"]).len();
    [bench.script.log.lock().len() - sunk, sunk, allocations, bytes]
}

/// Plans, saves and applies each version in turn, plans the last again, and destroys it.
fn costs(versions: &[String], kind: &str, size: usize) -> Vec<(String, [usize; 4])> {
    let mut bench = Bench::new("");
    let mut costs = Vec::new();
    for (number, text) in versions.iter().enumerate() {
        bench.edit(&text.replace("THING", kind).replace("SIZE", &size.to_string()));
        let mut saved = Vec::new();
        let planning = cost(&mut bench, |bench| saved = bench.save(&bench.plan()));
        let applying = cost(&mut bench, |it| assert_eq!(it.apply(&it.open(&saved).unwrap()), [""; 0]));
        costs.extend([(format!("plan {number}"), planning), (format!("apply {number}"), applying)]);
        assert!(bench.state.instances().count() >= size);
    }
    costs.push(("no-op".into(), cost(&mut bench, |bench| assert!(!bench.plan().has_changes()))));
    costs.push(("destroy".into(), cost(&mut bench, Bench::destroy)));
    costs
}

/// Tries a provider in a process of its own, and the built-in one, whose changes go in batches.
fn assert_linear(versions: impl Fn(usize) -> Vec<String>) {
    for kind in ["fake_thing", "terraform_data"] {
        let [small, large] = [SMALL, 10 * SMALL].map(|size| costs(&versions(size), kind, size));
        for ((stage, small), (_, large)) in small.into_iter().zip(large) {
            for ((measure, small), large) in MEASURES.into_iter().zip(small).zip(large) {
                assert!(large <= 12 * small, "{stage} of {kind}: {measure} grew from {small} to {large}");
            }
        }
    }
}

/// Creates `text`, and replaces whatever has `ZONE` in it.
fn assert_linear_replacing(text: &str) {
    assert_linear(|_| ["zone = 1", "zone = 2"].map(|zone| text.replace("ZONE", zone)).into());
}

#[test]
fn a_wide_for_each() {
    assert_linear_replacing(
        r#"locals { all = { for n in range(SIZE) : "k${n}" => n } }
        resource THING a {;for_each = local.all;input = local.all[each.key];ZONE;}
        resource THING b {;for_each = THING.a;input = THING.a[each.key].id;name = each.value.id;}
        output ids { value = { for key, it in THING.b : key => it.id } }"#,
    );
}

#[test]
fn actions_between_large_resources() {
    assert_linear_replacing(
        "resource THING a {;count = SIZE;ZONE;lifecycle {;action_trigger {
          events = [after_create, before_destroy];actions = [action.fake_ping.own[count.index]];}
          action_trigger {;events = [after_create];actions = [action.fake_ping.last];};};}
        resource THING b {;count = SIZE;input = THING.a[count.index].id;}
        action fake_ping own {;count = SIZE;config { input = caller.id };}
        action fake_ping last {;config { input = THING.b[0].id };}",
    );
}

#[test]
fn an_element_of_a_splat() {
    assert_linear_replacing(
        "resource THING a {;count = SIZE;ZONE;}
        resource THING b {;count = length(THING.a);input = element(THING.a[*].id, count.index);}",
    );
}

#[test]
fn depends_on_between_large_resources() {
    assert_linear_replacing(
        "resource THING a {;count = SIZE;ZONE;}
        resource THING b {;count = SIZE;ZONE;depends_on = [THING.a];}
        data fake_lookup c {;count = SIZE;depends_on = [THING.b];}",
    );
}

#[test]
fn depends_on_between_modules() {
    assert_linear_replacing(
        r#"module a {;source = "./m";count = SIZE;}
        module b {;source = "./m";count = SIZE;depends_on = [module.a];}
        --- resource THING one {;ZONE;}"#,
    );
}

#[test]
fn a_module_with_a_large_for_each() {
    assert_linear_replacing(
        r#"locals { all = { for n in range(SIZE) : "k${n}" => n } }
        module a {;source = "./m";for_each = local.all;all = local.all;key = each.key;}
        resource THING user {;for_each = local.all;input = module.a[each.key].id;}
        --- variable all { type = map(string) };variable key {}
        resource THING one {;input = var.all[var.key];ZONE;}
        resource THING two { input = THING.one.id }
        output id { value = THING.two.id }"#,
    );
}

#[test]
fn a_whole_resource_passed_to_each_module_instance() {
    assert_linear_replacing(
        r#"resource THING a {;count = SIZE;ZONE;}
        module b {;source = "./m";count = SIZE;all = THING.a;at = count.index;}
        output ids { value = module.b[*].id }
        --- variable all { type = list(object({ id = string })) };variable at {}
        resource THING one {;zone = var.all[var.at].id;lifecycle { create_before_destroy = true };}
        data fake_lookup two { name = THING.one.id }
        resource THING three {;count = 2;zone = data.fake_lookup.two.name;}
        output id { value = THING.three[1].id }"#,
    );
}

#[test]
fn replacing_with_create_before_destroy() {
    assert_linear_replacing(
        "resource THING a {;count = SIZE;ZONE;}
        resource THING b {;count = SIZE;zone = THING.a[count.index].id;lifecycle { create_before_destroy = true };}",
    );
}

#[test]
fn triggers_and_conditions() {
    assert_linear_replacing(
        r#"resource THING a {;count = SIZE;ZONE;}
        resource THING b {;count = SIZE;lifecycle {
            replace_triggered_by = [THING.a[count.index].id]
            postcondition {;condition = !contains(THING.a[*].id, self.id);error_message = "Taken.";}
        };}"#,
    );
}

#[test]
fn many_blocks() {
    assert_linear(|size| {
        let version = |zone| {
            let user = |n| format!("resource THING r{n} {{;zone = {zone};input = THING.a[{n}].id;}};");
            format!("resource THING a {{;count = SIZE;zone = {zone};}};")
                + &(0..size).map(user).collect::<String>()
        };
        vec![version(1), version(2)]
    });
}

#[test]
fn many_moves() {
    assert_linear(|size| {
        let moves = (0..size).map(|n| {
            format!(
                r#"moved {{;from = THING.a[{n}];to = THING.b["{n}"];}}
                moved {{;from = module.old[{n}];to = module.new["{n}"];}};"#
            )
        });
        let before = r#"resource THING a { count = SIZE };module old {;source = "./m";count = SIZE;}
            --- resource THING inner {}"#;
        let after = r#"locals { keys = toset([for n in range(SIZE) : tostring(n)]) }
            resource THING b { for_each = local.keys };module new {;source = "./m";for_each = local.keys;}
            --- resource THING renamed {};moved {;from = THING.inner;to = THING.renamed;}"#;
        vec![before.into(), moves.collect::<String>() + after]
    });
}

#[test]
fn many_imports() {
    assert_linear(|_| {
        let text = r#"resource THING a {;count = SIZE;name = "n${count.index}";}
            import {;for_each = range(SIZE);to = THING.a[each.key];id = "n${each.key}";}"#;
        vec![text.into()]
    });
}

/// A state holds the transitive dependencies of each object, so for these shapes only a first plan can be linear.
/// `stored` is applied before it.
fn assert_plan_is_linear(stored: &str, prepare: impl Fn(&mut Bench, usize)) {
    let [small, large] = [SMALL, 10 * SMALL].map(|size| {
        let mut bench = Bench::after(stored, "");
        prepare(&mut bench, size);
        cost(&mut bench, |bench| assert!(bench.plan().summary().add >= size))
    });
    for ((measure, small), large) in MEASURES.into_iter().zip(small).zip(large) {
        assert!(large <= 12 * small, "{measure} grew from {small} to {large}");
    }
}

fn each(size: usize, text: impl Fn(usize) -> String) -> String {
    (1..=size).map(|n| text(n) + ";").collect()
}

#[test]
fn a_chain_behind_a_replacement() {
    assert_plan_is_linear("resource fake_thing r0 {}", |bench, size| {
        let link = |n| format!("resource fake_thing r{n} {{ input = fake_thing.r{}.id }}", n - 1);
        bench.edit(&("resource fake_thing r0 { zone = 2 };".to_owned() + &each(size, link)));
    });
}

#[test]
fn many_blocks_joined_through_one_value() {
    assert_plan_is_linear("", |bench, size| {
        let ids = each(size, |n| format!("fake_thing.a{n}.id,"));
        let pair =
            |n| format!("resource fake_thing a{n} {{}};resource fake_thing b{n} {{ input = local.hub }}");
        bench.edit(&format!("locals {{ hub = join(\"\", [{ids}]) }};{}", each(size, pair)));
    });
}

#[test]
fn depends_on_between_modules_of_many_blocks() {
    assert_plan_is_linear("", |bench, size| {
        let calls = r#"module a { source = "./m" };module b {;source = "./m";depends_on = [module.a];};---"#;
        let pair = |n| format!("resource fake_thing r{n} {{}};data fake_lookup d{n} {{}}");
        bench.edit(&(calls.to_owned() + &each(size, pair)));
    });
}

#[test]
fn a_chain_of_modules() {
    assert_plan_is_linear("", |bench, size| {
        let call = |n| format!("module m{n} {{;source = \"./m\";depends_on = [module.m{}];}}", n - 1);
        let unit = r#"module m0 { source = "./m" };--- resource fake_thing one {};data fake_lookup two {}"#;
        bench.edit(&(each(size, call) + unit));
    });
}

#[test]
fn many_targets() {
    assert_plan_is_linear("", |bench, size| {
        let pair = |n| format!("resource fake_thing r{n} {{}};output o{n} {{ value = fake_thing.r{n}.id }}");
        bench.edit(&format!("resource fake_thing all {{ count = {size} }};{}", each(2 * size, pair)));
        let names =
            (0..size).flat_map(|n| [format!("fake_thing.r{}", 2 * n + 1), format!("fake_thing.all[{n}]")]);
        bench.options.selection = Selection::Only(names.map(|it| it.parse().unwrap()).collect());
    });
}

#[test]
fn a_saved_plan_does_not_repeat_the_objects_that_it_leaves_alone() {
    let config = |name| {
        format!("resource fake_thing {name} {{;count = 20;input = format(\"%010000d\", count.index);}};")
    };
    let bench = Bench::after(
        &config("old"),
        &(config("new") + "moved {;from = fake_thing.old;to = fake_thing.new;}"),
    );
    assert!(bench.save(&bench.plan()).len() * 5 < bench.state.encode_compact().len());
}

#[test]
fn a_constant_local_is_computed_once_for_all_walks_and_calls() {
    let allocations = |calls: usize, size: &str| {
        let root = format!("module m {{;source = \"./m\";count = {calls};}}");
        let rows = format!("[for n in range({size}) : {{ name = \"row ${{n}}\" }}]");
        let module = format!(
            "variable size {{ default = 1000 }};locals {{;rows = {rows};names = local.rows[*].name;}}"
        );
        let [.., allocations, _] = cost(&mut Bench::new(&format!("{root}---{module}")), |it| drop(it.plan()));
        allocations
    };
    // Validation knows no variable, so this is the cost of one evaluation.
    let once = allocations(1, "var.size");
    assert!(allocations(10, "var.size") > 5 * once);
    assert!(allocations(10, "1000") < once * 3 / 2);
}
