// Each plot is drawn when it first comes into sight.
const plotWatcher = new IntersectionObserver(entries => {
  for (const { target } of entries.filter(entry => entry.isIntersecting)) {
    plotWatcher.unobserve(target);
    if (!window.Plotly) {
      document.head.appendChild(document.createElement("script")).text = document.getElementById("plotly").text;
    }
    const figure = target.figure ?? JSON.parse(target.firstChild.text);
    Plotly.newPlot(target, figure.data, figure.layout, { responsive: true, displaylogo: false });
    if (target.seek) target.on("plotly_click", click => target.seek(click.points[0].x));
  }
});
document.querySelectorAll(".plot").forEach(plot => plotWatcher.observe(plot));
