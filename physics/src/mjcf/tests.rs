//! Models against MuJoCo 4.2.0's numbers, refusals, files as people save them, limits, and damaged files.

use std::f64::consts::{FRAC_1_SQRT_2, PI};
use std::fs;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use crate::description::{Actuator, Body, Description, Geom, Joint, JointKind};
use crate::geometry::Shape;

/// Uses every part of the reader.
const ARM: &str = r#"<mujoco model="arm">
<compiler eulerseq="zYx" settotalmass="12"/>
<option timestep=".004" integrator="RK4" solver="PGS"><flag constraint="disable" energy="enable"/></option>
<default>
  <default class="link"><geom type="capsule" size=".03" friction=".5"/></default>
  <joint damping=".2" solimplimit=".8 .8"/><position kp="5" kv="2" ctrlrange="-1 1"/><tendon/>
</default>
<asset>
  <mesh name="rock" vertex="0 0 0 1 0 0 0 1 0 0 0 1 .1 .1 .1" scale=".25 -.5 .125"/>
  <hfield name="hill" nrow="2" ncol="2" size="1 2 .3 .1" elevation="1 2 3 4"/><material name="red"/>
</asset>
<worldbody>
  <geom type="hfield" hfield="hill"/><light/>
  <body name="upper" pos="0 0 .4" childclass="link" euler="10 20 30">
    <body name="lower" xyaxes="-1 0 .1 0 0 -1">
      <joint type="ball" range="0 45"/>
      <inertial pos=".01 .02 0" mass=".4" fullinertia=".002 .003 .004 .0003 -.0002 .0001"/>
    </body>
    <joint name="shoulder" axis="0 1 0" range="-45 90" ref="18" margin=".02"/>
    <geom fromto="0 0 0 .3 .1 0" rgba="1 0 0 1"/>
    <geom type="box" size=".1 .05 .02" pos="0 .1 0" axisangle="1 2 3 40"/>
    <geom type="cylinder" size=".02 .1" zaxis="1 1 0" mass=".3"/>
    <geom type="ellipsoid" size=".02 .03 .04" quat="1 2 3 4" density="500"/>
    <geom size="1 1" group="6"/>
  </body>
  <body name="rock"><freejoint/><geom type="mesh" mesh="rock"/></body>
</worldbody>
<tendon><fixed name="idle"><joint joint="shoulder" coef="1"/></fixed></tendon>
<contact><exclude body1="upper" body2="rock"/></contact>
<actuator><position joint="shoulder" gear="2 0 0"/><velocity joint="shoulder"/></actuator>
</mujoco>"#;

fn model(contents: &str) -> String {
    format!("<mujoco>\n{contents}\n</mujoco>")
}

/// A hinged ball with more in its body, and sections after it on line 3.
fn hinge(inside: &str, sections: &str) -> String {
    model(&format!("<worldbody><body><joint name='a'/><geom size='.1'/>{inside}</body></worldbody>\n{sections}"))
}

#[track_caller]
fn assert_close(got: &[f64], want: &[f64], tolerance: f64) {
    assert!(got.len() == want.len() && got.iter().zip(want).all(|(a, b)| (a - b).abs() <= tolerance), "{got:?}");
}

#[track_caller]
fn assert_refused(text: &str, parts: &[&str]) {
    let message = Description::parse(text).unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message} lacks one of {parts:?}");
}

#[test]
fn poses_and_inertias_are_those_of_mujoco() {
    let arm = Description::parse(ARM).unwrap();
    let inertias = arm.inertias();
    // MuJoCo keeps meshes in single precision, which reaches every mass through `settotalmass`.
    assert_close(
        &inertias[1].numbers(),
        &[
            5.0157889666,
            0.0700269939,
            0.0604227015,
            0.0,
            0.0147176326,
            0.0574123219,
            0.0692066355,
            -0.0068229037,
            0.001533594,
            0.0006646145,
        ],
        1e-7,
    );
    assert_close(
        &inertias[2].numbers(),
        &[
            0.9299365592,
            0.01,
            0.02,
            0.0,
            0.0046496828,
            0.0069745242,
            0.0092993656,
            0.0006974524,
            -0.0004649683,
            0.0002324841,
        ],
        1e-7,
    );
    assert_close(
        &inertias[3].numbers(),
        &[
            6.0542744741,
            0.0625,
            -0.125,
            0.03125,
            0.0603062498,
            0.0177371321,
            0.070948529,
            -0.0094598034,
            0.002364951,
            -0.0047299021,
        ],
        1e-7,
    );
    assert_close(&arm.bodies[1].orientation, &[0.9437143641, 0.2685358228, 0.1893078574, 0.0381345765], 1e-10);
    assert_close(&arm.bodies[2].orientation, &[0.0352236064, 0.0352236064, -0.7062289272, 0.7062289272], 1e-10);
    assert_close(&arm.bodies[1].geoms[0].orientation, &[FRAC_1_SQRT_2, 0.2236067977, -0.6708203932, 0.0], 1e-10);
    assert_close(&arm.bodies[1].geoms[1].orientation, &[0.9396926208, 0.0914087283, 0.1828174565, 0.2742261848], 1e-10);
    assert_close(&arm.bodies[1].geoms[2].orientation, &[FRAC_1_SQRT_2, -0.5, 0.5, 0.0], 1e-10);
}

/// The references are `body_iquat` in MuJoCo 4.2.0. A dumbbell has two equal moments, and drag depends on their axes.
#[test]
fn equal_moments_get_the_axes_that_mujoco_chooses() {
    for ([x, y, z], expected) in [
        ([0.1, 0.0, 0.0], [0.5; 4]),
        ([0.1, 0.3, 0.0], [0.697976235, 0.697976235, -0.113265950, -0.113265950]),
        ([0.1, 0.2, 0.3], [0.948348318, -0.287136767, 0.129076002, -0.039081069]),
    ] {
        let balls = format!("<geom size='.1' pos='{x} {y} {z}'/><geom size='.1' pos='-{x} -{y} -{z}'/>");
        let description = Description::parse(&model(&format!("<worldbody><body>{balls}</body></worldbody>"))).unwrap();
        assert_close(&description.inertias()[1].orientation, &expected, 1e-8);
    }
}

/// The references are `body_quat` in MuJoCo 4.2.0. The sign matters, since a free joint's position starts with it.
#[test]
fn two_axes_give_the_quaternion_that_mujoco_chooses() {
    for (axes, expected) in [
        ("1 .1 0 0 -1 .3", [0.145710796, 0.988072345, 0.049280722, 0.007267416]),
        ("-1 .1 0 0 1 -.3", [-0.007267416, 0.049280722, 0.988072345, -0.145710796]),
        ("-1 .1 0 0 -1 .3", [0.049280722, 0.007267416, 0.145710796, 0.988072345]),
        ("0 -1 0 0 0 1", [-0.5, -0.5, 0.5, 0.5]),
        ("0 -1 0 -1 0 0", [0.0, -0.5f64.sqrt(), 0.5f64.sqrt(), 0.0]),
    ] {
        let description =
            Description::parse(&model(&format!("<worldbody><body xyaxes='{axes}'/></worldbody>"))).unwrap();
        assert_close(&description.bodies[1].orientation, &expected, 1e-8);
    }
}

#[test]
fn defaults_angles_and_numbering() {
    let arm = Description::parse(ARM).unwrap();
    let tree: Vec<_> = arm.bodies.iter().map(|body| (body.name.as_str(), body.parent)).collect();
    assert_eq!(tree, [("world", 0), ("upper", 0), ("lower", 1), ("rock", 0)]);
    let (shoulder, free) = (&arm.bodies[1].joints[0], &arm.bodies[3].joints[0]);
    assert_close(&shoulder.range.unwrap(), &[-PI / 4.0, PI / 2.0], 1e-15);
    assert_close(
        &[shoulder.reference, shoulder.margin, shoulder.damping, free.damping],
        &[PI / 10.0, 0.02, 0.2, 0.0],
        1e-15,
    );
    assert_eq!(shoulder.limit_softness.solimp, [0.8, 0.8, 0.001, 0.5, 2.0]);
    assert_eq!(arm.bodies[1].geoms[0].friction, [0.5, 0.005, 0.0001]);
    let gains: Vec<_> =
        arm.actuators.iter().map(|a| (a.joint, [a.gear, a.gain, a.stiffness, a.damping], a.control_range)).collect();
    assert_eq!(gains, [(0, [2.0, 5.0, 5.0, 2.0], Some([-1.0, 1.0])), (0, [1.0, 1.0, 0.0, 1.0], Some([-1.0, 1.0]))]);
    assert_eq!(arm.excluded, [[1, 3]]);
    let flags = arm.options.flags;
    assert_eq!([flags.contact, flags.limit, flags.frictionloss, flags.gravity], [false, false, false, true]);
}

#[test]
fn a_capsule_has_its_known_inertia() {
    let text = model("<worldbody><body><geom type='capsule' size='.05 .2'/></body></worldbody>");
    let want = [3.66519143, 0.0, 0.0, 0.0, 0.06924594, 0.06924594, 0.00445059, 0.0, 0.0, 0.0];
    assert_close(&Description::parse(&text).unwrap().inertias()[1].numbers(), &want, 5e-9);
}

/// The references are `body_mass` and `body_inertia` in MuJoCo 4.2.0, whose layer is a micrometre thick.
#[test]
fn a_hollow_ellipsoid_has_the_inertia_of_mujoco() {
    let text =
        model("<worldbody><body><geom type='ellipsoid' size='.1 .2 .3' shellinertia='true'/></body></worldbody>");
    let inertia = Description::parse(&text).unwrap().inertias()[1];
    assert_close(&[inertia.mass], &[489.719333337], 1e-8);
    assert_close(&inertia.moments, &[18.075175, 14.068367, 8.102681], 1e-4);
}

#[test]
fn an_inertial_replaces_the_geoms_unless_the_compiler_says_otherwise() {
    let mass = |setting: &str| {
        let text = hinge(
            "<inertial pos='0 0 0' mass='7' diaginertia='1 1 1'/>",
            &format!("<compiler inertiafromgeom='{setting}'/>"),
        );
        Description::parse(&text).unwrap().inertias()[1].mass
    };
    assert_close(&["auto", "false", "true"].map(mass), &[7.0, 7.0, 4.0 * PI / 3.0], 1e-14);
    assert_refused(&hinge("", "<compiler inertiafromgeom='false'/>"), &["line 2: <body>", "mass 0"]);
}

#[test]
fn refusals_name_the_cause_and_its_line() {
    for (sections, name) in [
        ("<equality><flex flex='a'/></equality>", "<flex>"),
        ("<equality><joint joint1='a' joint2='a'/></equality>", "`joint2` must be another"),
        ("<equality><weld body1='world'/></equality>", "two different bodies"),
        ("<tendon><fixed stiffness='5'/></tendon>", "must not be empty"),
        ("<tendon><fixed armature='5'><joint joint='a' coef='1'/></fixed></tendon>", "`armature`"),
        ("<default><tendon range='0 1'/></default><tendon><spatial><site site='s'/></spatial></tendon>", "no site has"),
        ("<contact><pair geom1='a' geom2='b'/></contact>", "no geom has that name"),
        ("<deformable><flex/></deformable>", "<flex>"),
        ("<actuator><muscle joint='a'/></actuator>", "<muscle>"),
        ("<default><muscle/></default><actuator><general joint='a'/></actuator>", "<muscle>"),
        ("<actuator><general joint='a' gaintype='muscle'/></actuator>", "`gaintype` is \"muscle\""),
        ("<actuator><general joint='a' actrange='0 1'/></actuator>", "`actrange`"),
        ("<actuator><position joint='a' inheritrange='1'/></actuator>", "`inheritrange`"),
        ("<actuator><position joint='a' kv='1' dampratio='1'/></actuator>", "`dampratio`"),
        ("<actuator><damper joint='a'/></actuator>", "`ctrlrange`"),
        ("<actuator><motor tendon='t'/></actuator>", "`tendon`"),
        ("<actuator><motor joint='a' kp='3'/></actuator>", "`kp`"),
        ("<actuator><motor joint='b'/></actuator>", "no joint has that name"),
        ("<actuator><motor joint='a' ctrllimited='true'/></actuator>", "`ctrlrange`"),
        ("<option integrator='discrete'/>", "\"discrete\""),
        ("<option fricmix='min'/>", "`fricmix`"),
        ("<option timestpe='.01'/>", "`timestpe`"),
        ("<option timestep='0,01'/>", "with a point"),
        ("<option timestep='-1'/>", "<option> `timestep` must be positive"),
        ("<option gravity='0 0 nan'/>", "\"nan\""),
        ("<option iterations='2.5'/>", "whole number"),
        ("<option timestep='1' timestep='2'/>", "twice"),
        ("<option><flag override='enable'/></option>", "`override`"),
        ("<compiler coordinate='global'/>", "`coordinate`"),
        ("<compiler boundmas='1'/>", "`boundmas`"),
        ("<default><geom solmax='2'/></default>", "`solmax`"),
        ("<default><default class='a'/><default class='a'/></default>", "unique"),
        ("<asset><mesh name='m' vertex='0 0 0 1 0 0 0 1 0 1 1 0'/></asset>", "`vertex` must enclose a volume"),
        ("<asset><hfield name='h' nrow='1' ncol='2' size='1 1 1 1'/></asset>", "`nrow`"),
        ("<worldbody><frame scale='2'/></worldbody>", "`scale`"),
        ("<worldbody><joint/></worldbody>", "<joint>"),
        ("<worldbody><body><body mocap='true'/></body></worldbody>", "`mocap`"),
        ("<worldbody><body><freejoint align='true'/><geom size='1'/></body></worldbody>", "`align`"),
        ("<option></flag>", "malformed XML"),
    ] {
        assert_refused(&hinge("", sections), &["line 3: ", name]);
    }
    for (inside, name) in [
        ("<geom size='1'\nfluidshape='ellipsoid'/>", "`fluidshape`"),
        ("<geom type='box'\nsize='1 1'/>", "`size` must be 3 positive numbers"),
        ("<geom size='1' quat='1 0 0 0'\neuler='1 2 3'/>", "both give the orientation"),
        ("\n<geom size='1' class='x'/>", "no class has that name"),
        ("\n<geom type='plane'/>", "must not move"),
        ("\n<joint damping='1 2'/>", "`damping`"),
        ("\n<joint axis='0 0 0'/>", "`axis`"),
        ("\n<joint name='a'/>", "unique"),
        ("\n<freejoint/>", "only joint"),
        ("\n<inertial pos='0 0 0' mass='1' diaginertia='1 1 3'/>", "`diaginertia`"),
    ] {
        assert_refused(&hinge(inside, ""), &["line 3: ", name]);
    }
    assert_refused("<robot/>", &["<mujoco>"]);
    assert_refused("", &["<mujoco>"]);
    assert_refused("<mujoco><worldbody>", &["<worldbody> is never closed"]);
}

#[test]
fn what_mujoco_refuses_of_copies_activations_and_flat_meshes_has_its_line() {
    let copies = "<replicate count='2'><body><joint name='b'/><geom size='1'/></body></replicate>";
    let flat = "<asset><mesh name='m' inertia='shell' vertex='0 0 0 1 0 0 0 1 0 1 1 0' face='0 1 2 1 3 2'/></asset>";
    for (inside, sections, parts) in [
        ("<replicate count='0'/>", "", ["line 2", "`count`"]),
        ("<replicate count='2'><joint/></replicate>", "", ["line 2", "<joint>"]),
        ("<replicate count='999'><replicate count='999999999'/></replicate>", "", ["line 2", "limit"]),
        (copies, "<equality><joint joint1='a' joint2='b'/></equality>", ["line 3", "outside"]),
        ("<geom type='mesh' mesh='m'/>", flat, ["line 2", "one plane"]),
        ("", "<actuator><general joint='a' actdim='1'/></actuator>", ["line 3", "`actdim`"]),
        ("", "<actuator><general joint='a' cranklength='1'/></actuator>", ["line 3", "`cranklength`"]),
    ] {
        assert_refused(&hinge(inside, sections), &parts);
    }
}

#[test]
fn an_asset_may_lie_beside_an_included_file_in_the_main_folder() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("m.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\n");
    write("robot.xml", &model("<compiler meshdir='assets'/><asset><mesh file='m.obj'/></asset>"));
    write("scene.xml", &model("<include file='robot.xml'/>"));
    Description::load(folder.path().join("scene.xml")).unwrap();
    assert!(Description::load(folder.path().join("robot.xml")).is_err());
}

#[test]
fn one_refusal_lists_all_that_is_missing() {
    let text = hinge(
        "<geom size='1' fluidshape='ellipsoid'/><geom size='2'\nfluidshape='ellipsoid'/><flexcomp/>",
        "<option integrator='discrete'/>\n<actuator><muscle joint='a'/><motor joint='in the flex' delay='1'/></actuator>",
    );
    assert_eq!(
        Description::parse(&text).unwrap_err().to_string(),
        "line 4: <option> `integrator` is \"discrete\", which is not supported: use one of Euler, RK4, implicit, implicitfast
line 2: <geom> `fluidshape` is \"ellipsoid\", which is not supported (and 1 more like it)
line 3: <flexcomp> is not supported in <body>
line 5: <muscle> is not supported in <actuator>
line 5: <motor> `delay` is \"1\", which is not supported"
    );
}

#[test]
fn what_nothing_uses_is_not_refused() {
    let unused = "<default><default class='wet'><geom fluidshape='ellipsoid'/><muscle force='2'/></default></default>
        <tendon><spatial name='t'><site site='s'/></spatial></tendon>";
    let site = "<site name='s' poss='1 0 0'/>";
    assert!(Description::parse(&hinge(site, unused)).unwrap().tendons.is_empty());
    assert_refused(&hinge(site, &format!("{unused}<actuator><motor tendon='t'/></actuator>")), &["`poss`"]);
    assert_refused(&hinge("<geom size='1' class='wet'/>", unused), &["`fluidshape`"]);
    Description::parse(&hinge("<geom size='1' class='wet' fluidshape='none'/>", unused)).unwrap();
}

#[test]
fn what_differs_on_purpose_is_warned_of_once() {
    let warnings = |sections: &str| Description::parse(&hinge("", sections)).unwrap().warnings;
    for (sections, name) in [
        ("<option noslip_iterations='1'/><option noslip_iterations='3'/>", "`noslip_iterations`"),
        ("<option solver='PGS'/>", "`solver`"),
        ("<option ls_iterations='5'/>", "`ls_iterations`"),
        ("<option><flag multiccd='disable'/></option>", "`multiccd`"),
        ("<compiler fusestatic='true'/>", "`fusestatic`"),
        ("<worldbody><site name='s' pos='1'/></worldbody>", "nothing uses this site"),
        ("<keyframe><key qpos='1,5'/></keyframe>", "the key is left out"),
    ] {
        let found = warnings(sections);
        assert!(found.len() == 1 && found[0].starts_with("line 3: ") && found[0].contains(name), "{found:?}");
    }
    assert!(warnings("<option noslip_iterations='3'/><option noslip_iterations='0' solver='Newton'/>").is_empty());
}

#[test]
fn what_the_first_release_read_is_read_though_mujoco_refuses_it() {
    let read = |sections: &str| Description::parse(&hinge("", sections)).unwrap();
    let servos = read(
        "<default><position kp='3' kv='-2'/></default>
        <actuator><position joint='a'/><position joint='a' kv=''/><position joint='a' dampratio='1'/></actuator>",
    );
    let dampings: Vec<_> = servos.actuators.iter().map(|servo| (servo.damping, servo.damping_ratio)).collect();
    assert_eq!(dampings, [(-2.0, None), (-2.0, None), (0.0, Some(1.0))]);
    assert!(servos.warnings.len() == 1 && servos.warnings[0].contains("`kv` is negative"));

    for fault in ["margin='1,5'", "springlength='1 2 3'", "solreflimit='1 2 3'", "solimpfriction='x'"] {
        let tendon = |force: &str| {
            let path = "<joint joint='a' coef='1'/>";
            format!("<default><tendon {fault}/></default><tendon><fixed name='t' {force}>{path}</fixed></tendon>")
        };
        assert!(read(&tendon("")).warnings[0].contains("nothing uses this tendon"));
        assert_refused(&hinge("", &tendon("stiffness='1'")), &[fault.split('=').next().unwrap()]);
    }

    assert_eq!(read("<default><mesh face='0 1 2' content_type='model/obj'/></default>").warnings.len(), 2);
    read("<equality name='none'/>");
}

#[test]
fn a_mesh_with_faulty_faces_is_weighed_as_its_hull_unless_the_file_asks_for_them() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.xml");
    let load = |attributes: &str, faces: &str| {
        fs::write(folder.path().join("tip.obj"), format!("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\n{faces}")).unwrap();
        let body = "<worldbody><body><freejoint/><geom type='mesh' mesh='tip' density='6'/></body></worldbody>";
        fs::write(&path, format!("<mujoco><asset><mesh file='tip.obj' {attributes}/></asset>{body}</mujoco>")).unwrap();
        Description::load(&path)
    };
    for (attributes, faces) in [("", "f 1 2 3"), ("", "f 1 2 9"), ("", "f 1 2 x"), ("face='0 1 7'", "")] {
        let description = load(attributes, faces).unwrap();
        assert!(matches!(&description.warnings[..], [only] if only.contains("as its hull")), "{description:?}");
        assert!((description.inertias().last().unwrap().mass - 1.0).abs() < 1e-12, "{faces}");
        assert!(load(&format!("{attributes} inertia='exact'"), faces).is_err(), "{faces}");
    }
    for format in ["model/other", "model/stl"] {
        assert_eq!(load(&format!("content_type='{format}'"), "").unwrap().warnings.len(), 1);
    }
}

#[test]
fn an_end_of_a_range_may_be_infinite() {
    let text = hinge("", "<actuator><motor joint='a' ctrlrange='-inf 2'/></actuator>");
    assert_eq!(Description::parse(&text).unwrap().actuators[0].control_range, Some([f64::MIN, 2.0]));
    assert_refused(&text.replace("-inf", "nan"), &["`ctrlrange`"]);
}

/// The references are `body_ipos` in MuJoCo 4.2.0.
#[test]
fn a_body_without_mass_has_its_position_for_a_centre() {
    for inside in
        ["<body pos='.5 0 0'/>", "<frame pos='0 0 1'><body pos='.5 0 0'><geom size='1' mass='0'/></body></frame>"]
    {
        assert_eq!(Description::parse(&hinge(inside, "")).unwrap().inertias()[2].centre, [0.5, 0.0, 0.0]);
    }
}

#[test]
fn faults_of_a_model_built_in_code_name_the_field() {
    let mut good = Description::default();
    for parent in [0, 1, 0] {
        let (joints, geoms) = (vec![Joint::new(JointKind::Hinge)], vec![Geom::new(Shape::Sphere { radius: 0.1 })]);
        good.bodies.push(Body { joints, geoms, ..Body::new(parent) });
    }
    good.actuators.push(Actuator::motor(2));
    assert_eq!(good.validate(), Ok(()));
    let field = |spoil: fn(&mut Description)| {
        let mut bad = good.clone();
        spoil(&mut bad);
        bad.validate().unwrap_err().field
    };
    assert_eq!(field(|bad| bad.bodies.clear()), "bodies");
    assert_eq!(field(|bad| bad.bodies[0].position[2] = 1.0), "bodies[0]");
    assert_eq!(field(|bad| bad.bodies[1].parent = 1), "bodies[1].parent");
    assert_eq!(field(|bad| bad.bodies.push(Body::new(1))), "bodies[4].parent");
    assert_eq!(field(|bad| bad.bodies[2].orientation = [0.0; 4]), "bodies[2].orientation");
    assert_eq!(field(|bad| bad.bodies[2].geoms[0].margin = f64::NAN), "bodies[2].geoms[0].margin");
    assert_eq!(field(|bad| bad.bodies[2].joints[0].kind = JointKind::Free), "bodies[2].joints[0].kind");
    assert_eq!(field(|bad| bad.actuators[0].joint = 3), "actuators[0].joint");
    assert_eq!(field(|bad| bad.excluded.push([0, 4])), "excluded[0]");
    assert_eq!(field(|bad| bad.total_mass = Some(0.0)), "total_mass");
}

#[test]
fn files_as_people_save_them_read_alike() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bras articulé 2.xml");
    let commented = format!("<!-- größer -- <b> -->\n<?xml version='1.0'?>\n\n{ARM}\n<!-- end -->\n");
    let wide = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{ARM}").encode_utf16().flat_map(unit).collect::<Vec<u8>>();
    // Warnings name the file and the line.
    let shown = |description| format!("{:?}", Description { warnings: Vec::new(), ..description });
    let want = shown(Description::parse(ARM).unwrap());
    for bytes in [
        format!("\u{feff}{ARM}").into_bytes(),
        ARM.replace('\n', "\r\n").into_bytes(),
        ARM.replace('\n', "\r").into_bytes(),
        ARM.replace(' ', "\t\n ").replace('"', "'").replace('=', " = ").into_bytes(),
        ARM.replace("\".004\"", "\" +4.0E-3 \"").replace("nrow=\"2\"", "nrow=\"2.0\"").into_bytes(),
        commented.chars().map(|letter| letter as u8).collect(),
        commented.into_bytes(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
    ] {
        fs::write(&path, bytes).unwrap();
        assert!(shown(Description::load(&path).unwrap()) == want);
    }
    for ending in ["\r\n", "\r"] {
        assert_refused(&format!("\u{feff}{}", hinge("", "<flex/>").replace('\n', ending)), &["line 3: "]);
    }
}

#[test]
fn includes_and_meshes_are_found_from_the_main_file() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let load = || Description::load(folder.path().join("main.xml"));
    fs::create_dir(folder.path().join("pièces")).unwrap();
    write("main.xml", &hinge("<include file='pièces\\geoms.xml'/>", "<include file='pièces/assets.xml'/>"));
    write("pièces/geoms.xml", "<mujocoinclude><geom type='mesh' mesh='a tip'/></mujocoinclude>");
    write("pièces/assets.xml", &model("<asset><mesh file='a tip.obj'/></asset><include file='compiler.xml'/>"));
    write("pièces/a tip.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\n");
    write("compiler.xml", &model("<compiler meshdir='pièces'/>"));
    assert_close(&[load().unwrap().inertias()[1].mass], &[1000.0 / 6.0 + 4.0 * PI / 3.0], 1e-12);
    // What is not in `meshdir` may lie beside the file that names it.
    write("compiler.xml", &model("<compiler meshdir='elsewhere'/>"));
    load().unwrap();

    for (contents, cause) in [
        ("<compiler meshdri='pièces'/>", "`meshdri`"),
        ("<include file='main.xml'/>", "cycle"),
        ("<include file='pièces/../compiler.xml'/>", "cycle"),
        ("<include file='lost.xml'/>", "lost.xml: cannot be read"),
    ] {
        write("compiler.xml", &model(contents));
        let error = load().unwrap_err();
        assert_eq!((error.file, error.line), (Some(folder.path().join("compiler.xml")), Some(2)));
        assert!(error.problem.contains(cause), "{}", error.problem);
    }
    (0..40).for_each(|level| write(&format!("{level}.xml"), &model(&format!("<include file='{}.xml'/>", level + 1))));
    write("main.xml", &model("<include file='0.xml'/>"));
    assert!(load().unwrap_err().problem.contains("limit of 32 includes"));
    fs::File::create(folder.path().join("main.xml")).unwrap().set_len((64 << 20) + 1).unwrap();
    assert!(load().unwrap_err().problem.contains("limit of 64 MiB"));
}

#[test]
fn limits_are_reached_and_not_passed() {
    let world = |contents: String| model(&format!("<worldbody>{contents}</worldbody>"));
    let chain = |count| world("<body><joint/><geom size='1'/>".repeat(count) + &"</body>".repeat(count));
    assert_eq!(Description::parse(&chain(1_000)).unwrap().bodies.len(), 1_001);
    assert_refused(&chain(1_001), &["1001 bodies", "limit is 1000"]);
    assert_refused(&chain(100_000), &["limit of 1024"]);
    assert_refused(&world("<body><freejoint/><geom size='1'/></body>".repeat(167)), &["1002 degrees of freedom"]);
    assert_refused(&world("<geom size='1'/>".repeat(10_001)), &["10001 geoms"]);
    assert_refused(&world("<site/>".repeat(500_000)), &["limit of 500000 elements"]);
    assert_refused(&model("<asset><hfield name='h' nrow='1e9' ncol='1e9' size='1 1 1 1'/></asset>"), &["at most"]);
}

#[test]
fn damaged_models_are_refused_or_finite() {
    let mut random = Random::seed_from_u64(1);
    let pieces: Vec<&str> = ARM.split_inclusive([' ', '"', '<', '>']).collect();
    let odd = ["0", "-1", "1e300", "1e-300", "1e29", "1e-20", "nan", "inf", "", "é", "&", "<!--", "\0"];
    let mut accepted = 0;
    for _ in 0..5_000 {
        let mut damaged: Vec<String> = pieces.iter().map(|&piece| piece.to_owned()).collect();
        for _ in 0..random.random_range(1..3) {
            let piece = &mut damaged[random.random_range(0..pieces.len())];
            let end = piece.pop().map(String::from).unwrap_or_default();
            *piece = match random.random_range(0..4) {
                0 => pieces[random.random_range(0..pieces.len())].to_owned(),
                _ => odd[random.random_range(0..odd.len())].to_owned() + &end,
            };
        }
        let text = damaged.concat();
        match Description::parse(&text) {
            Ok(mut description) => {
                description.warnings.clear();
                let all = format!("{description:?} {:?}", description.inertias());
                assert!(!all.contains("NaN") && !all.replace("\"inf\"", "").contains("inf"), "{text}");
                accepted += 1;
            }
            Err(error) => assert!(error.line.is_some() || error.problem.contains("no XML element"), "{error}"),
        }
    }
    assert!((250..4_000).contains(&accepted), "{accepted}");
    for end in (0..ARM.len()).step_by(3) {
        assert!(Description::parse(&ARM[..end]).is_err());
    }
}
