//! A page that plays an animation. Its script draws on a plain canvas, so it needs neither WebGL nor a network.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mollifier::animation::{Animation, Body, Geom, Surface, SurfaceKind, Track};
use serde_json::{Value, json};

use crate::html::{document, escape};

const SCRIPTS: [&str; 5] = [
    include_str!("scene.js"),
    include_str!("raster.js"),
    include_str!("camera.js"),
    include_str!("stage.js"),
    include_str!("controls.js"),
];

/// The page, which fills its window or frame.
pub fn page(title: &str, animation: &Animation) -> String {
    let Animation { bodies, geoms, surfaces, tracks, timestep, view, targets, notes, .. } = animation;
    let body = |Body { name, moves, is_goal, .. }: &Body| json!({ "name": name, "moves": moves, "isGoal": is_goal });
    let geom = |Geom { name, body, surface, pose, rgba, is_hidden, .. }: &Geom| json!({ "name": name, "body": body, "surface": surface, "pose": pose, "rgba": rgba, "isHidden": is_hidden });
    let data = json!({
        "bodies": bodies.iter().map(body).collect::<Value>(),
        "geoms": geoms.iter().map(geom).collect::<Value>(),
        "surfaces": surfaces.iter().map(surface).collect::<Value>(),
        "tracks": tracks.iter().map(track).collect::<Value>(),
        "timestep": timestep,
        "view": view,
        "targets": targets,
        "notes": notes,
    });
    // Only `<` can end a script or open a comment in one, and JSON has it only in strings.
    let data = data.to_string().replace('<', "\\u003c");
    let body = format!(
        "<h1>{}</h1>\n{}<script id=\"animation\" type=\"application/json\">{data}</script>\n\
         <script>\n\"use strict\";\n{}</script>\n",
        escape(title),
        include_str!("controls.html"),
        SCRIPTS.join("\n"),
    );
    document(title, include_str!("player.css"), &body)
}

fn floats<'a>(numbers: impl Iterator<Item = &'a f64>) -> String {
    BASE64_STANDARD.encode(numbers.flat_map(|&number| (number as f32).to_le_bytes()).collect::<Vec<u8>>())
}

fn surface(Surface { kind, vertices, triangles, .. }: &Surface) -> Value {
    let kind = match kind {
        SurfaceKind::Plane => "plane",
        SurfaceKind::Primitive => "primitive",
        SurfaceKind::Mesh | SurfaceKind::Terrain => "mesh",
    };
    let width = if vertices.len() <= 1 << 16 { 2 } else { 4 };
    let corners = triangles.as_flattened().iter().flat_map(|corner| corner.to_le_bytes().into_iter().take(width));
    json!({
        "kind": kind,
        "vertices": floats(vertices.as_flattened().iter()),
        "cornerBytes": width,
        "triangles": BASE64_STANDARD.encode(corners.collect::<Vec<u8>>()),
    })
}

fn track(Track { name, steps, frames, ending, .. }: &Track) -> Value {
    let poses = floats(frames.iter().flat_map(|frame| frame.as_flattened()));
    json!({ "name": name, "steps": steps, "poses": poses, "ending": ending })
}
