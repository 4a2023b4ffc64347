"""A picture of what was understood of a scan: its plan and its side, in its own coordinates."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from clearnav.world.course import Purpose, stream
from clearnav.world.route import Route
from clearnav.world.scan.courses import HEIGHTS, Courses
from clearnav.world.scan.load import Scan
from clearnav.world.scan.plan import cut

PAPER, INK = (255, 255, 255), (28, 34, 46)
COLOURS = {
    "outside": (226, 226, 222),
    "where flights begin and end": (200, 232, 212),
    "low or overhead": (176, 196, 220),
    "at flying height": (52, 78, 116),
    "fence": (150, 96, 190),
    "net or no-fly box": (214, 48, 72),
    "start and route": (235, 104, 52),
    "goal": (12, 130, 88),
}
OUTSIDE, SPACE, FAINT, SOLID, FENCE, ADDED, ROUTE, GOAL = COLOURS.values()
WIDTH, MARGIN = 1100, 80


def _way(route: Route, start_w: np.ndarray) -> np.ndarray:
    """From node to earliest neighbour, down to the goal."""
    steps = np.argwhere(np.ones((3, 3, 3))) - 1
    nodes = [np.round((start_w - route.origin) / route.cell).astype(int)]
    while True:
        around = (nodes[-1] + steps).clip(0, np.subtract(route.arrival.shape, 1))
        arrival = route.arrival[tuple(around.T)]
        if arrival.min() >= route.arrival[tuple(nodes[-1])]:
            return route.origin + route.cell * np.array(nodes)
        nodes.append(around[arrival.argmin()])


def _panel(scan: Scan, courses: Courses | None, axes: list[int], scale: float) -> Image.Image:
    """The scan along the axis that is not among `axes`, with `scale` pixels to a metre."""
    survey, plan = scan.survey, 2 not in axes
    low, high = np.array(scan.scene.low)[axes], np.array(scan.scene.high)[axes]
    size = np.ceil((high - low) * scale).astype(int)

    def pixels(points_w: np.ndarray) -> list[float]:
        return (((points_w[..., axes] - low) * scale * [1, -1]) + [0, size[1]]).ravel().tolist()

    along = 3 - sum(axes)
    colours = np.full((*np.take(scan.grid, axes), 3), PAPER, np.uint8)
    if courses:
        colours[courses.space.any(along)] = SPACE
    if plan:
        colours[~survey.inside] = OUTSIDE
    right, top = 1 + (high - low) / scan.cell
    image = Image.fromarray(colours.swapaxes(0, 1)).resize(tuple(size), Image.Resampling.NEAREST, (1, 1, right, top))
    image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    pen, triangles = ImageDraw.Draw(image, "RGBA"), survey.vertices[survey.faces]

    # Cuts through the mesh show what a plain projection would hide behind a ceiling or a wall.
    if plan:
        columns = np.round((triangles[..., :2] - scan.origin[:2]) / scan.cell).astype(int)
        values = (
            triangles[..., 2] - survey.ground[tuple(np.moveaxis(columns.clip(0, np.subtract(scan.grid[:2], 1)), 2, 0))]
        )
        cuts = [(z, FAINT) for z in np.arange(0.25, 3, 0.12) if not HEIGHTS[0] <= z <= HEIGHTS[1]]
        cuts += [(z, SOLID) for z in np.arange(HEIGHTS[0] + 0.013, HEIGHTS[1], 0.12)]
    else:
        values = triangles[..., along]
        cuts = [(at, FAINT) for at in np.linspace(-0.9, 0.9, 14) * survey.high[along]] + [(0.013, SOLID)]
    for at, colour in cuts:
        for line in np.reshape(pixels(cut(triangles, values - at)), (-1, 4)).tolist():
            pen.line(line, colour, 2)
    for sheet in survey.fence[::2] if plan else ():
        pen.line(pixels(sheet[:2]), FENCE, 2)
    for shape in scan.added:
        corners = Rotation.from_quat(shape.rotation).apply((2 * np.argwhere(np.ones((2, 2, 2))) - 1) * shape.half)
        outline = np.reshape(pixels(corners + shape.centre), (-1, 2))
        pen.polygon(outline[ConvexHull(outline).vertices].ravel().tolist(), (*ADDED, 50), ADDED, 2)
    starts_w, goals_w = ([point - survey.offset for point in each] for each in (scan.file.starts_m, scan.file.goals_m))
    if courses:
        for course in (courses.draw(stream(Purpose.DEMO, number), 2) for number in range(3)):
            starts_w, goals_w = [*starts_w, *course.starts_w], [*goals_w, np.array(course.goal_w)]
            for start_w in course.starts_w:
                way = _way(courses.route(course.goal_w), start_w)
                pen.line(pixels(np.vstack([start_w, way, course.goal_w])), ROUTE, 2)
    for start_w in starts_w:
        pen.circle(pixels(start_w.clip(-1e3, 1e3)), 5, ROUTE)
    for goal_w in goals_w:
        pen.circle(pixels(goal_w.clip(-1e3, 1e3)), 8, outline=GOAL, width=4)
    return image


def preview(scan: Scan, courses: Courses | None, lines: list[str]) -> bytes:
    """A PNG of the scan from above and from the side, with a few courses, under these lines of text."""
    font = ImageFont.load_default(15)
    low, high = np.array(scan.scene.enclosure) + scan.survey.offset
    sides = high - low
    scale = min((WIDTH - 2 * MARGIN) / sides[0], 1100 / (sides[1] + sides[2]))
    step = next(step for step in (1, 2, 5, 10, 20, 50) if step * scale > 75)
    top = 22 * len(lines) + 80
    image = Image.new("RGB", (WIDTH, top + int((sides[1] + sides[2]) * scale) + 130), PAPER)
    pen, left = ImageDraw.Draw(image), 20.0
    pen.multiline_text((20, 12), "\n".join(lines).replace("²", "2"), INK, font, spacing=6)
    for label, colour in COLOURS.items():
        pen.rectangle((left, top - 58, left + 14, top - 44), colour)
        pen.text((left + 19, top - 60), label, INK, font)
        left += font.getlength(label) + 36
    for up, title in ((1, "from above: x across, y up the page, m"), (2, "from the side: x across, z up, m")):
        panel = _panel(scan, courses, [0, up], scale)
        image.paste(panel, (MARGIN, top))
        bottom = top + panel.height
        pen.rectangle((MARGIN, top, MARGIN + panel.width, bottom), outline=FENCE, width=2)
        pen.text((MARGIN, top - 22), title, INK, font)
        for axis in (0, up):
            for value in np.arange(np.ceil(low[axis] / step) * step, high[axis], step) + 0.0:
                at = (value - low[axis]) * scale
                x, y, dx, dy = (MARGIN, bottom - at, -5, 0) if axis else (MARGIN + at, bottom, 0, 5)
                pen.line((x, y, x + dx, y + dy), INK)
                pen.text((x + 2 * dx, y + 2 * dy), f"{value:.0f}", INK, font, "rm" if axis else "mt")
        top = bottom + 65
    image.save(file := io.BytesIO(), "png")
    return file.getvalue()
