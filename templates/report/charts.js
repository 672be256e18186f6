// What all charts share: the theme, axes, intervals, and the same values as a table.

const HAS_CHARTS = typeof Chart !== "undefined";
const SERIES_COLOURS = 8;
const POINT_STYLES = ["circle", "rectRot", "triangle", "rect"];

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const seriesColour = (index) => colour(`series-${index % SERIES_COLOURS}`);
const faded = (hex) => `${hex}59`;

// Points with `low` and `high` get a whisker along the axis of values.
const whiskers = {
  id: "whiskers",
  afterDatasetDraw({ctx, data, options, scales}, {index, meta}) {
    const isAcross = options.indexAxis === "y";
    const dataset = data.datasets[index];
    ctx.save();
    ctx.strokeStyle = meta.type === "bar" ? colour("text") : dataset.borderColor;
    ctx.lineWidth = 1.25;
    ctx.beginPath();
    dataset.data.forEach((point, i) => {
      if (!isKnown(point.low)) return;
      const at = (value, aside) =>
        isAcross
          ? [scales.x.getPixelForValue(value), meta.data[i].y + aside]
          : [meta.data[i].x + aside, scales.y.getPixelForValue(value)];
      const {low, high} = point;
      for (const [from, to] of [
        [at(low, 0), at(high, 0)],
        [at(low, -4), at(low, 4)],
        [at(high, -4), at(high, 4)],
      ]) {
        ctx.moveTo(...from);
        ctx.lineTo(...to);
      }
    });
    ctx.stroke();
    ctx.restore();
  },
};

// A `caption` is written after its bar, or beside its point wherever it covers nothing.
const captions = {
  id: "captions",
  afterDatasetsDraw(chart) {
    const {ctx, scales} = chart;
    const marks = chart
      .getSortedVisibleDatasetMetas()
      .flatMap((meta) => meta.data.map(({x, y}, i) => ({...chart.data.datasets[meta.index].data[i], x, y})))
      .filter((mark) => mark.caption);
    const isBar = chart.config.type === "bar";
    const taken = isBar ? [] : marks.map(({x, y}) => ({left: x - 6, y, width: 12}));
    ctx.save();
    ctx.font = `600 12px ${Chart.defaults.font.family}`;
    ctx.fillStyle = colour("text");
    ctx.textBaseline = "middle";
    for (const {x, y, high, caption} of marks) {
      const {width} = ctx.measureText(caption);
      const centred = Math.min(x - width / 2, chart.width - width);
      const places = isBar
        ? [[Math.max(x, scales.x.getPixelForValue(high ?? 0)) + 6, y]]
        : [
            [x + 11, y],
            [x - 11 - width, y],
            [centred, y - 16],
            [centred, y + 16],
            [x + 11, y - 16],
            [x + 11, y + 16],
            [x + 11, y + 32],
          ];
      const isFree = ([left, middle]) =>
        left >= chart.chartArea.left &&
        (isBar || left + width <= chart.width) &&
        !taken.some(
          (box) => Math.abs(box.y - middle) < 13 && left < box.left + box.width && box.left < left + width,
        );
      const place = places.find(isFree);
      if (!place) continue;
      taken.push({left: place[0], y: place[1], width});
      ctx.fillText(caption, ...place);
    }
    ctx.restore();
  },
};

function valueAxis(title, format = figure, more = {}) {
  return {
    type: "linear",
    beginAtZero: true,
    title: {display: true, text: title},
    grid: {color: colour("grid"), drawBorder: false, tickColor: "transparent"},
    ...more,
    ticks: {callback: (value) => format(value), maxTicksLimit: 7, maxRotation: 0, ...more.ticks},
  };
}

// With ticks at round seconds, minutes, hours or days.
function timeAxis(title, longest, more = {}) {
  const steps = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10800, 21600, 43200];
  const stepSize = steps.find((step) => longest / step <= 6) ?? 86400 * Math.ceil(longest / 6 / 86400);
  return valueAxis(title, duration, {
    max: Math.max(1, 1.04 * longest),
    ticks: {stepSize, maxTicksLimit: 9, includeBounds: false},
    ...more,
  });
}

const shareAxis = (title, more) => valueAxis(title, (share) => `${Math.round(100 * share)}%`, more);

// A label may be a list of lines. Points name theirs by its index.
function labelAxis(labels, title, more = {}) {
  const callback = function (index) {
    const most = this.chart.width < 420 ? 18 : 42;
    const label = labels[index];
    return Array.isArray(label) ? label.map((line) => shortened(line, most)) : shortened(label, most);
  };
  return {
    type: "category",
    labels: labels.map((_, index) => String(index)),
    offset: true,
    title: {display: Boolean(title), text: title},
    grid: {display: false, borderColor: colour("line")},
    ticks: {callback, color: colour("text"), autoSkip: Boolean(title)},
    ...more,
  };
}

function lineStyle(hex, more = {}) {
  return {
    borderColor: hex,
    backgroundColor: hex,
    borderWidth: 2,
    pointRadius: 3.5,
    pointHoverRadius: 6,
    ...more,
  };
}

const seriesStyle = (index, points) =>
  lineStyle(seriesColour(index), {
    pointStyle: POINT_STYLES[index % POINT_STYLES.length],
    pointRadius: points > 30 ? 0 : 4,
    clip: false,
  });
const guideStyle = () =>
  lineStyle(colour("muted"), {borderWidth: 1.25, borderDash: [5, 4], pointRadius: 0, pointStyle: "line"});

// Each point's `tip` is the lines to show on hover, of which the first is the title.
function chartConfiguration({
  type,
  datasets,
  scales,
  across = false,
  legend = datasets.length > 1,
  room = 0,
}) {
  const tooltip = {
    backgroundColor: colour("text"),
    titleColor: colour("card"),
    bodyColor: colour("card"),
    displayColors: false,
    padding: 9,
    callbacks: {title: ([item]) => item?.raw.tip[0], label: (item) => item.raw.tip.slice(1)},
    filter: (item, index) => index === 0,
  };
  const labels = {
    usePointStyle: type !== "bar",
    boxWidth: type === "bar" ? 12 : 8,
    boxHeight: type === "bar" ? 12 : 8,
  };
  return {
    type,
    data: {datasets},
    plugins: [whiskers, captions],
    options: {
      animation: false,
      maintainAspectRatio: false,
      indexAxis: across ? "y" : "x",
      interaction: {mode: "nearest", axis: "xy", intersect: type === "bar"},
      layout: {padding: {right: room, top: 6}},
      scales,
      plugins: {tooltip, legend: {display: legend, position: "bottom", labels}},
    },
  };
}

const plots = new Map();

// Draws the canvases that are new on the page, or with `again` all of them.
function drawCharts({again = false} = {}) {
  if (!HAS_CHARTS) return;
  Chart.defaults.color = colour("muted");
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  for (const [canvas, describe] of plots) {
    if (again || !canvas.isConnected) Chart.getChart(canvas)?.destroy();
    if (!canvas.isConnected) plots.delete(canvas);
    else if (!Chart.getChart(canvas)) new Chart(canvas, chartConfiguration(describe()));
  }
}

// `describe()` gives what chartConfiguration takes, in the colours of the moment.
function plot({title, height = 280, describe, columns, rows}) {
  if (!HAS_CHARTS) return table(columns, rows);
  const canvas = element("canvas", {role: "img", "aria-label": title});
  plots.set(canvas, describe);
  queueMicrotask(drawCharts);
  return [
    element("div.plot", {style: `height: ${height}px`}, canvas),
    columns && element("details", element("summary", "Values"), table(columns, rows)),
  ];
}

function chartCard({note, ...chart}) {
  return element(
    "figure.card",
    element("figcaption", element("h3", chart.title), note && element("p.small", note)),
    plot(chart),
  );
}

const heightOfBars = (count, each = 34) => 96 + each * count;
