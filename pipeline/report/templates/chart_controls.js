const MAX_SERIES_COUNT = 14; // Per facet, until the reader asks for more.
const LOAD_AXIS = "load_axis";
// The columns of `page_sets` that together identify a row.
const SET_DIMENSIONS = ["model", "workload", "config", "concurrency", "request_rate", "load_variant"];
const METRIC_PATTERN = /_(s|us|frac|bytes|per_gpu|per_user|million_tokens)$/;
const CHOICE_TITLES = {
  "": "Default", [LOAD_AXIS]: "Load", cohort: "Model and workload", length_group: "Model and load", none: "None",
};

// Returns the rows of each dataset. Rows of `page_sets` get their first run's labels as columns.
function loadDatasets(data, runIndex) {
  const datasets = {};
  for (const [name, parts] of Object.entries(data.datasets)) {
    datasets[name] = parts.flatMap(({ columns, cohort, cohort_id }) => {
      const rows = charts.convertToRows(columns);
      return cohort_id ? rows.map((row) => ({ ...row, cohort, link_id: `${cohort_id}/${row.config}` })) : rows;
    });
  }
  for (const key of runIndex.listVaryingLabels()) {
    data.axes[key] = { ...data.axes.config, title: key.slice("label.".length) };
  }
  return datasets;
}

// Adds the label `key` to `rows` as a column. It is null if a row's runs differ in the label.
function addLabelColumn(rows, key, runIndex) {
  const entries = [...runIndex.runsByValueByKey.get(key)];
  const valueByRun = new Map(entries.flatMap(([value, runs]) => runs.map((run) => [run, value])));
  for (const row of rows) {
    const values = new Set(runIndex.runsByLink.get(row.link_id)?.map((run) => valueByRun.get(run)));
    row[key] = values.size === 1 ? [...values][0] : null;
  }
}

// Returns `series`, extended until no line or bar joins unlike rows.
function separateSeries(rows, x, series) {
  const varies = (keys, name) => [...Map.groupBy(rows, (row) => JSON.stringify(keys.map((key) => row[key]))).values()]
    .some((group) => group.some((row) => row[name] !== group[0][name]));
  const names = [...series];
  for (const name of SET_DIMENSIONS) {
    // A line follows its config's loads if x is a metric, and its workloads if x is a length.
    const followsX = name === x || (name === "workload" ? /_length$/.test(x)
      : name === "config" ? x.startsWith("label.")
      : name !== "model" && METRIC_PATTERN.test(x));
    if (varies(followsX ? [...names, x] : names, name)) names.push(name);
  }
  return names;
}

// Adds a ChartSpec's controls and figures to `parent`, and returns the function that renders them.
function createChart(parent, id, chart, dataset, axes, runIndex) {
  const { figure, required_column } = chart;
  const allRows = dataset.filter((row) => !required_column || row[required_column]);
  const hasValues = (rows, name) => rows.some((row) => row[name] != null);
  if (!figure.y.some((name) => hasValues(allRows, name))) return () => {};
  const isSetChart = chart.dataset === "page_sets";
  const metrics = Object.keys(allRows[0]).filter((name) => METRIC_PATTERN.test(name) && hasValues(allRows, name));
  const dimensions = [...SET_DIMENSIONS, "input_length", "output_length"]
    .filter((name) => hasValues(allRows, name)).concat(runIndex.listVaryingLabels());
  const choices = isSetChart ? {
    x: [figure.x, ...dimensions, ...metrics],
    y: ["", ...metrics],
    series: [figure.series[0] ?? "none", "none", ...dimensions],
    facet: [figure.facet[0], "cohort", "none", ...dimensions],
    kind: [figure.kind, "line", "bar", "scatter"],
  } : {
    x: [figure.x, ...chart.x_choices].filter((name) => hasValues(allRows, name)),
    y: figure.y.length > 1 ? ["", ...metrics] : [""],
  };
  const selects = Object.entries(choices).map(([role, names]) => {
    const options = [...new Set(names)].map((name) =>
      new Option(CHOICE_TITLES[name] ?? (role === "kind" ? name : axes[name].title), name));
    const select = createElement("select", { name: role }, ...options);
    select.onchange = () => updateState({ [`${id}.${role}`]: select.selectedIndex ? [select.value] : [] });
    return select;
  });
  const labels = selects.filter((select) => select.length > 1).map((select) =>
    createElement("label", {}, `${select.name[0].toUpperCase()}${select.name.slice(1)} `, select));
  const facets = createElement("div", { className: "facets" });
  const moreButton = createElement("button", { className: "more" });
  const element = createElement("div", { className: "chart", id },
    createElement("div", { className: "controls" }, ...labels, figure.note), facets, moreButton);
  parent.append(element);
  let [limitFactor, renderedKey] = [1, null];

  function drawFacet(heading, facetRows, selection) {
    const x = selection.x === LOAD_AXIS ? facetRows[0].load_axis : selection.x;
    // By default, a trend shows the metric of its first finding.
    const candidates = selection.y ? [selection.y] : [facetRows.at(-1).findings?.[0]?.[0], ...figure.y, ...metrics];
    const y = [...new Set(candidates)].filter((name) => hasValues(facetRows, name)).slice(0, chart.max_y_count);
    for (const row of facetRows.filter((candidate) => "sweep_number" in candidate)) {
      row.finding = row.findings?.find(([metric]) => metric === y[0])?.[1] ?? "no finding";
    }
    const series = isSetChart ? separateSeries(facetRows, x, selection.series) : figure.series;
    const groupNames = selection.kind === "bar" ? [x] : series;
    const groups = [...Map.groupBy(facetRows, (row) => JSON.stringify(groupNames.map((name) => row[name]))).values()];
    const displayed = groups.slice(0, MAX_SERIES_COUNT * limitFactor);
    const note = displayed.length < groups.length ? ` the first ${displayed.length} of ${groups.length}` : "";
    const container = createElement("div");
    facets.append(createElement("div", {},
      createElement("h3", {}, heading, createElement("span", { className: "note" }, note)), container));
    charts.drawFigure(container, { x, y, series, kind: selection.kind }, displayed.flat(), axes, {
      getStyleIndex: (row) =>
        (row.finding ? (row.finding === "no finding" ? 0 : 3) : String(series) === "config" ? row.style : null),
      createLink: (row) => {
        const linkId = row.point_link_id ?? row.link_id;
        return runIndex.runsByLink.has(linkId) ? createRunLink(linkId, "Open runs") : "";
      },
    });
    return displayed.length < groups.length;
  }

  function renderChart() {
    const state = readState();
    const selection = { series: figure.series, facet: figure.facet, kind: figure.kind };
    for (const select of selects) {
      select.value = state.get(`${id}.${select.name}`);
      if (select.selectedIndex < 0) select.selectedIndex = 0;
      const isList = select.name === "series" || select.name === "facet";
      selection[select.name] = isList ? [select.value].filter((name) => name !== "none") : select.value;
    }
    const key = JSON.stringify([selection, limitFactor, [...state].filter(([name]) => isFilterKey(name))]);
    if (key === renderedKey) return;
    renderedKey = key;
    for (const name of Object.values(selection).flat().filter((value) => value.startsWith("label."))) {
      addLabelColumn(allRows, name, runIndex);
    }
    const visible = allRows.filter((row) => runIndex.isVisible(row.link_id));
    const rows = visible.filter((row) => row[selection.x] != null && (!selection.y || row[selection.y] != null));
    const keyNames = [...selection.facet, ...(selection.x === LOAD_AXIS ? [LOAD_AXIS] : [])];
    const groups = [...Map.groupBy(rows, (row) => JSON.stringify(keyNames.map((name) => row[name]))).values()];
    if (isSetChart) groups.sort((a, b) => (a.length === 1) - (b.length === 1)); // Single points last.
    const displayed = groups.slice(0, chart.max_facet_count * limitFactor);
    charts.clearFigures(facets);
    facets.classList.toggle("wide", chart.max_y_count > 1 && !selection.y);
    const truncations = displayed.map((group) =>
      drawFacet(charts.groupRows([group[0]], selection.facet, axes)[0][0], group, selection));
    if (!groups.length) facets.append(createElement("p", { className: "note" }, "No row has values for both axes."));
    moreButton.hidden = displayed.length === groups.length && !truncations.includes(true);
    moreButton.textContent = `Show more${displayed.length < groups.length ? ` (${displayed.length} of ${groups.length} charts)` : ""}`;
    element.hidden = !visible.length;
  }
  moreButton.onclick = () => {
    limitFactor *= 3;
    renderChart();
  };
  return renderChart;
}
