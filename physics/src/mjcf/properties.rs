//! What holds for all models, tried on seeded ones: includes and copies change nothing, and damage is named.

use std::fs;
use std::path::Path;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use crate::description::Description;
use crate::rigid::Model;

/// Has tendons, equalities, pairs, frames, copies and assets.
const RIG: &str = r#"<mujoco>
<default><tendon damping=".1"/><equality solref=".03 1"/><default class="bob"><geom size=".06"/></default></default>
<asset>
<mesh name="tip" inertia="exact" vertex="0 0 0 1 0 0 0 1 0 0 0 1" face="0 2 1 0 1 3 0 3 2 1 2 3" refquat="1 0 1 0"/>
<hfield name="hill" nrow="2" ncol="3" size="1 2 .3 .1" elevation="1 2 3 4 5 6"/>
</asset>
<worldbody>
<geom name="hill" type="hfield" hfield="hill"/><site name="hook" pos="0 0 2"/><site name="side" pos="0 1 1"/>
<geom name="drum" type="cylinder" size=".1 .2" pos="0 0 1.5" euler="90 0 0"/>
<replicate count="2" offset=".8 0 0" euler="0 0 50">
<replicate count="2" sep="-" offset="0 .3 0" childclass="bob">
<body name="bob" pos=".1 0 1"><joint name="swing"/><joint name="drop" type="slide"/><geom/><site name="eye"/></body>
</replicate>
</replicate>
<frame pos="-1 0 1" axisangle="0 1 0 10">
<body name="lever"><joint name="lever" range="-9 9"/><geom name="tip" type="mesh" mesh="tip"/><site name="end"/></body>
<body name="load" pos="0 2 0"><freejoint/><geom type="box" mesh="tip"/><site name="grip" zaxis="1 0 1"/></body>
</frame>
</worldbody>
<tendon>
<spatial name="cord" stiffness="20" springlength="1 2"><site site="hook"/><site site="eye"/></spatial>
<spatial name="rope" range="0 9"><site site="hook"/><geom geom="drum" sidesite="side"/><site site="end"/>
<pulley divisor="2"/><site site="end"/><site site="grip"/></spatial>
<fixed name="link" frictionloss=".1"><joint joint="lever" coef="2"/></fixed>
</tendon>
<equality>
<joint joint1="swing" joint2="drop" polycoef="0 1 2"/><tendon tendon1="rope" tendon2="link"/>
<connect body1="lever" body2="load" anchor="0 1 0"/><weld site1="grip" site2="hook" torquescale=".5"/>
<weld body1="load" relpose="0 0 1 1 0 0 0" active="false"/>
</equality>
<contact><pair geom1="hill" geom2="tip" condim="4"/><exclude body1="bob" body2="load"/></contact>
<actuator><motor tendon="cord"/><intvelocity joint="lever" actrange="-1 1"/><motor site="grip" refsite="end"/></actuator>
<keyframe><key name="home" ctrl="0 0 0 0 0 0"/></keyframe>
</mujoco>"#;

/// All but the warnings, which name files and lines.
fn shown(description: Description) -> String {
    format!("{:?}", Description { warnings: Vec::new(), ..description })
}

/// The elements that `tags` start with, up to the end of their parent. Some runs of them move to files.
fn scattered<'a>(tags: &mut impl Iterator<Item = &'a str>, folder: &Path, random: &mut Random) -> String {
    let mut text = String::new();
    while let Some(tag) = tags.next().filter(|tag| !tag.contains("</")) {
        text += tag;
        if !tag.ends_with("/>") {
            let name = tag.trim_start()[1..].split([' ', '>']).next().unwrap();
            text += &format!("{}</{name}>", scattered(tags, folder, random));
        }
        if random.random_bool(0.2) {
            let name = format!("{}.xml", random.random::<u64>());
            fs::write(folder.join(&name), format!("<mujocoinclude>{text}</mujocoinclude>")).unwrap();
            text = format!("<include file='{name}'/>");
        }
    }
    text
}

#[test]
fn a_model_that_is_spread_over_files_is_the_same() {
    let mut random = Random::seed_from_u64(1);
    let whole = shown(Description::parse(RIG).unwrap());
    for _ in 0..30 {
        let folder = tempfile::tempdir().unwrap();
        let contents = scattered(&mut RIG.split_inclusive('>').skip(1), folder.path(), &mut random);
        fs::write(folder.path().join("main.xml"), format!("<mujoco>{contents}</mujoco>")).unwrap();
        assert!(shown(Description::load(folder.path().join("main.xml")).unwrap()) == whole, "{contents}");
    }
}

#[test]
fn replicates_are_their_copies_written_out() {
    let mut random = Random::seed_from_u64(1);
    for _ in 0..30 {
        // The world, the tendons and the actuators of a model with replicates, and of one without.
        let mut models = <[[String; 3]; 2]>::default();
        for group in 0..random.random_range(1..5) {
            let parts = |suffix: &str| {
                let name = format!("{group}-{suffix}");
                [
                    format!("<body><joint name='{name}'/><geom size='1'/><site name='{name}'/></body>"),
                    format!("<spatial name='{name}'><site site='hook'/><site site='{name}'/></spatial>"),
                    format!("<motor name='{name}' tendon='{name}'/><motor joint='{name}'/>"),
                ]
            };
            let count = random.random_range(1..10);
            let mut once = parts("");
            once[0] = format!("<replicate count='{count}' offset='0 {group} 1'>{}</replicate>", once[0]);
            models[0].iter_mut().zip(once).for_each(|(section, part)| *section += &part);
            for index in 0..count {
                let mut copy = parts(&index.to_string());
                copy[0] = format!("<frame pos='0 {} {index}'>{}</frame>", group * index, copy[0]);
                models[1].iter_mut().zip(copy).for_each(|(section, part)| *section += &part);
            }
        }
        let [replicated, written] = models.map(|[world, tendons, actuators]| {
            let links = format!("<actuator>{actuators}</actuator><tendon>{tendons}</tendon>");
            format!("<mujoco><worldbody><site name='hook' pos='9 0 0'/>{world}</worldbody>{links}</mujoco>")
        });
        let [found, wanted] = [&replicated, &written].map(|text| shown(Description::parse(text).unwrap()));
        assert!(found == wanted, "{replicated}");
    }
}

#[test]
fn a_damaged_model_is_refused_with_its_line_or_compiles() {
    let mut random = Random::seed_from_u64(1);
    let pieces: Vec<&str> = RIG.split_inclusive([' ', '"']).collect();
    let values: Vec<&str> = RIG.split('"').skip(1).step_by(2).collect();
    let odd = ["", "0", "-1", "3", "1e9", "1e29", "1e300", "1e-300", "nan", "world"];
    let elements: Vec<&str> = RIG.split_inclusive('>').filter(|tag| tag.ends_with("/>")).collect();
    let mut accepted = 0;
    for _ in 0..1_500 {
        let element = *elements.choose(&mut random).unwrap();
        let text = if random.random_bool(0.3) {
            RIG.replacen(element, &elements.choose(&mut random).unwrap().repeat(random.random_range(0..3)), 1)
        } else {
            let (before, [piece, after @ ..]) = pieces.split_at(random.random_range(0..pieces.len())) else { continue };
            let word = if random.random() { &odd[..] } else { &values }.choose(&mut random).unwrap();
            [&before.concat(), *word, &piece[piece.len() - 1..], &after.concat()].concat()
        };
        // So many copies meet the limit, as another test shows at less cost.
        if text.contains("count=\"1e9") {
            continue;
        }
        match Description::parse(&text) {
            Ok(description) => {
                assert!(!format!("{description:?}").contains("NaN"), "{text}");
                accepted += usize::from(Model::new(description).is_ok());
            }
            Err(error) => assert!(error.line.is_some() || error.problem.contains("no XML element"), "{error}"),
        }
    }
    assert!((100..1_000).contains(&accepted), "{accepted}");
}

#[test]
fn the_deepest_copies_fit_the_stack_of_a_thread() {
    let nested = |replicates: usize, frames: usize| {
        let opens = "<replicate count='1'>".repeat(replicates) + &"<frame>".repeat(frames);
        let closes = "</frame>".repeat(frames) + &"</replicate>".repeat(replicates);
        Description::parse(&format!("<mujoco><worldbody>{opens}<geom size='1'/>{closes}</worldbody></mujoco>"))
    };
    assert_eq!(nested(32, 989).unwrap().bodies[0].geoms.len(), 1);
    assert!(nested(32, 990).unwrap_err().problem.contains("limit of 1024"));
    assert!(nested(33, 0).unwrap_err().problem.contains("limit of 32 replicates"));
}

#[test]
fn links_and_files_have_limits() {
    let problem = |inside: &str, sections: String| {
        let world = format!("<worldbody><body><joint name='a'/>{inside}<geom size='1'/></body></worldbody>");
        Description::parse(&format!("<mujoco>{world}{sections}</mujoco>")).unwrap_err().problem
    };
    let term = "<joint joint='a' coef='1'/>";
    let tendons = format!("<tendon>{}</tendon>", format!("<fixed>{term}</fixed>").repeat(10_001));
    assert!(problem("", tendons).contains("10001 tendons, but the limit is 10000"));
    let path = format!("<tendon><spatial>{}</spatial></tendon>", "<site site='a'/><site site='b'/>".repeat(10_001));
    assert!(problem("<site name='a'/><site name='b' pos='1 0 0'/>", path).contains("limit is 20000"));
    let equalities = format!("<equality>{}</equality>", "<joint joint1='a'/>".repeat(10_001));
    assert!(problem("", equalities).contains("10001 equalities, but the limit is 10000"));
    let copies = format!("<replicate count='400000' sep='{}'/>", "-".repeat(1 << 20));
    assert!(problem(&copies, String::new()).contains("64 MiB"));

    let folder = tempfile::tempdir().unwrap();
    let include = |number: usize| {
        let path = folder.path().join(format!("{number}.xml"));
        fs::write(&path, "<mujoco/>").unwrap();
        format!("<include file='{}'/>", path.display())
    };
    assert!(problem("", (0..1_001).map(include).collect()).contains("limit of 1000 files"));
}
