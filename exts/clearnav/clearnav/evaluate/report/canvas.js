// Flat-shaded meshes, lines and points in WebGL. Vectors are arrays, and quaternions are x, y, z, w.
const add = (a, b, k = 1) => a.map((x, i) => x + k * b[i]);
const mix = (a, b, share) => add(a, add(b, a, -1), share);
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const dot = (a, b) => a.reduce((sum, x, i) => sum + x * b[i], 0);
const turned = (q, v) => add(v, cross(q, add(cross(q, v), v, q[3])), 2);
const product = (p, q) => [...add(add(cross(p, q), q, p[3]), p, q[3]), p[3] * q[3] - dot(p.slice(0, 3), q)];
const about = (axis, angle) => [0, 1, 2].map(i => (i === axis) * Math.sin(angle / 2)).concat(Math.cos(angle / 2));
const UPRIGHT = [0, 0, 0, 1];

const SHARED = `#version 300 es
precision highp float;
uniform vec3 centre, scale, colour, eye, lensAt, lensShape;
uniform vec4 rotation, gaze, lensGaze;
uniform vec2 screen;
uniform float size, lit, top;
vec3 turned(vec4 q, vec3 v) { return v + 2. * cross(q.xyz, cross(q.xyz, v) + q.w * v); }
vec3 seenFrom(vec3 at, vec4 q, vec3 p) { return turned(vec4(-q.xyz, q.w), p - at); }`;
const VERTEX = `in vec3 corner; out vec3 world;
void main() {
  world = centre + turned(rotation, corner * scale);
  vec3 p = seenFrom(eye, gaze, world);
  gl_Position = vec4(screen * vec2(-p.y, p.z), p.x - .2, p.x);
  gl_PointSize = size;
}`;
const FRAGMENT = `in vec3 world; out vec4 pixel;
void main() {
  vec3 normal = normalize(cross(dFdx(world), dFdy(world))), p = seenFrom(lensAt, lensGaze, world), paint = colour;
  if (world.z > top) discard;
  if (lit > 0.) {
    if (all(lessThan(abs(p.yz), lensShape.xy * p.x)) && p.x < lensShape.z) paint = mix(paint, vec3(1., .9, .35), .4);
    paint *= .78 + .26 * dot(normal, vec3(-.45, .35, .82));
  }
  pixel = vec4(paint, 1.);
}`;

function openCanvas(canvas) {
  const gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true });
  if (!gl) return null;
  const program = gl.createProgram(), places = {}, scratch = gl.createBuffer();
  for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, SHARED + source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  gl.enable(gl.DEPTH_TEST);
  gl.enableVertexAttribArray(0);

  function set(uniforms) {
    for (const [name, value] of Object.entries(uniforms)) {
      const values = [value].flat();
      gl[`uniform${values.length}fv`](places[name] ??= gl.getUniformLocation(program, name), values);
    }
  }
  function fill(target, values, buffer = gl.createBuffer()) {
    gl.bindBuffer(target, buffer);
    gl.bufferData(target, values, gl.STATIC_DRAW);
    return buffer;
  }
  function pose(uniforms) {
    set({ centre: [0, 0, 0], scale: [1, 1, 1], rotation: UPRIGHT, top: 1e9, ...uniforms });
    gl.vertexAttribPointer(0, 3, gl.FLOAT, false, 0, 0);
  }
  return {
    begin(uniforms) {
      const [width, height] = [canvas.clientWidth, canvas.clientHeight].map(x => Math.round(x * devicePixelRatio));
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
      gl.viewport(0, 0, width, height);
      gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
      set({ screen: [2 * height / width, 2], ...uniforms });
    },
    mesh: (vertices, faces) => ({
      vertices: fill(gl.ARRAY_BUFFER, vertices), faces: fill(gl.ELEMENT_ARRAY_BUFFER, faces), count: faces.length,
    }),
    solid(mesh, uniforms) {
      gl.bindBuffer(gl.ARRAY_BUFFER, mesh.vertices);
      gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, mesh.faces);
      pose({ lit: 1, ...uniforms });
      gl.drawElements(gl.TRIANGLES, mesh.count, gl.UNSIGNED_INT, 0);
    },
    // `mode` is POINTS, LINES or LINE_STRIP.
    marks(mode, points, uniforms) {
      const values = Array.isArray(points) ? new Float32Array(points.flat()) : points;
      fill(gl.ARRAY_BUFFER, values, scratch);
      pose({ lit: 0, ...uniforms, size: (uniforms.size ?? 1) * devicePixelRatio });
      gl.drawArrays(gl[mode], 0, values.length / 3);
    },
  };
}

// The surface swept round the z axis by an outline of radii and heights.
function lathe(outline, sides) {
  const vertices = [], faces = [];
  outline.forEach(([radius, z], ring) => {
    for (let i = 0; i < sides; i++) {
      const angle = 2 * Math.PI * (i + 0.5) / sides, a = ring * sides + i, b = ring * sides + (i + 1) % sides;
      vertices.push(radius * Math.cos(angle), radius * Math.sin(angle), z);
      if (ring) faces.push(a, b, a - sides, b, b - sides, a - sides);
    }
  });
  return [new Float32Array(vertices), new Uint32Array(faces)];
}
const UNIT_SHAPES = {
  sphere: lathe([...Array(15).keys()].map(i => [Math.sin(i * Math.PI / 14), Math.cos(i * Math.PI / 14)]), 28),
  cylinder: lathe([[0, 1], [1, 1], [1, -1], [0, -1]], 20),
  box: lathe([[0, 1], [Math.SQRT2, 1], [Math.SQRT2, -1], [0, -1]], 4),
};
