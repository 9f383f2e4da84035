"use strict";
// The map and the table of a report. Every text from the data is set as text, never as HTML.
(() => {
  const PAGE_SIZE = 20;
  const DOT_RADIUS = 6;
  const MIN_OUTLINE_PIXELS = 14;
  const MAX_DRAWN_COUNT = 2000; // Of the clusters in view, in order of rank.
  const LABEL_HEIGHT = 22;
  const LABEL_OFFSETS = [2, 10, 22, 38, 58];
  const LABEL_ANGLES = [-30, -150, 30, 150, -90, 90, 0, 180].map((angle) => (angle * Math.PI) / 180);

  const getElement = (id) => document.getElementById(id);
  const data = JSON.parse(getElement("data").textContent);
  const chanceRows = new Set(data.chanceRows);
  const allRows = data.rows.map((_, row) => row);
  const state = { rows: allRows, page: 0, sortColumn: 0, isDescending: false, selectedRow: null };
  const pageSize = Math.max(PAGE_SIZE, data.listedCount);

  function createElement(tag, text = "", properties = {}) {
    return Object.assign(document.createElement(tag), { textContent: text }, properties);
  }

  // The map. Its coordinates are the pixels of zoom 0, with y upward.

  const toLatLngBounds = ([west, south, east, north]) => L.latLngBounds([south, west], [north, east]);
  const crs = L.extend({}, L.CRS.Simple, {
    distance: (a, b) => Math.hypot(a.lng - b.lng, a.lat - b.lat) * data.metersPerUnit,
  });
  const map = L.map("map", { crs, minZoom: -2, maxZoom: 24, zoomSnap: 0.25, attributionControl: false });
  map.createPane("pictures").style.zIndex = 300;
  if (data.metersPerUnit) L.control.scale({ imperial: false }).addTo(map);
  const clusterLayer = L.layerGroup().addTo(map);
  const labelLayer = L.layerGroup().addTo(map);

  const pictures = [...document.querySelectorAll(".picture")]
    .map((element) => ({
      zoom: Number(element.dataset.zoom),
      bounds: toLatLngBounds(JSON.parse(element.dataset.bounds)),
      url: element.getAttribute("src") ?? element.getAttribute("href"),
      row: element.closest("article")?.dataset.row,
    }))
    .sort((a, b) => a.zoom - b.zoom);
  pictures.forEach((picture, zIndex) => {
    picture.layer = L.imageOverlay(picture.url, picture.bounds, { pane: "pictures", zIndex });
  });

  const clusterBounds = data.shapes.map(([x, y, step, rings]) => {
    const bounds = L.latLngBounds([y, x], [y, x]);
    for (const ring of rings) {
      for (let index = 0; index < ring.length; index += 2) {
        bounds.extend([y + step * ring[index + 1], x + step * ring[index]]);
      }
    }
    return bounds;
  });
  const getCenter = (row) => L.latLng(data.shapes[row][1], data.shapes[row][0]);
  const getPageRows = () => state.rows.slice(state.page * pageSize, (state.page + 1) * pageSize);

  function computeScreenBounds(row) {
    const corners = [clusterBounds[row].getNorthWest(), clusterBounds[row].getSouthEast()];
    const bounds = L.bounds(corners.map((corner) => map.latLngToContainerPoint(corner)));
    if (Math.max(bounds.getSize().x, bounds.getSize().y) >= MIN_OUTLINE_PIXELS) return [bounds, true];
    const center = map.latLngToContainerPoint(getCenter(row));
    return [L.bounds(center.subtract([DOT_RADIUS, DOT_RADIUS]), center.add([DOT_RADIUS, DOT_RADIUS])), false];
  }

  function updatePictures() {
    const zoom = map.getZoom();
    const viewBounds = map.getBounds();
    pictures.forEach((picture, index) => {
      const isShown = index === 0 || (picture.zoom <= zoom + 0.3 && viewBounds.intersects(picture.bounds));
      if (!isShown) picture.layer.remove();
      // A picture that is enlarged many times would only be a blur.
      else picture.layer.setOpacity(zoom - picture.zoom > 3.5 ? 0 : 1).addTo(map);
    });
  }

  function drawCluster(row, isListed) {
    const [x, y, step, rings] = data.shapes[row];
    const color = data.colors[row];
    const isChance = chanceRows.has(row);
    const isSelected = row === state.selectedRow;
    let layer;
    if (computeScreenBounds(row)[1]) {
      const latLngs = rings.map((ring) =>
        Array.from({ length: ring.length / 2 }, (_, index) => [y + step * ring[2 * index + 1], x + step * ring[2 * index]]),
      );
      const style = { color: isSelected ? "#23262b" : color, weight: isListed ? 2 : 1, fillColor: color };
      layer = L.polygon(latLngs, { ...style, fillOpacity: isChance ? 0.08 : 0.28, dashArray: isChance ? "5 4" : null });
    } else {
      const colors = isChance ? { color, fillColor: "#fff" } : { color: isSelected ? "#23262b" : "#fff", fillColor: color };
      const size = isListed ? { radius: DOT_RADIUS, weight: 1.5 } : { radius: 2.5, weight: isChance ? 1 : 0 };
      layer = L.circleMarker([y, x], { ...colors, ...size, fillOpacity: isListed ? 1 : 0.55 });
    }
    layer.on("click", () => selectRow(row, false)).addTo(clusterLayer);
  }

  function placeLabel(row, bounds, obstacles) {
    const [number] = data.numbersAndNames[row];
    const halfSize = L.point(Math.max(LABEL_HEIGHT, 10 + 8 * number.length), LABEL_HEIGHT).divideBy(2);
    const mapBounds = L.bounds([0, 0], map.getSize());
    const reach = bounds.getSize().divideBy(2).add(halfSize);
    for (const offset of LABEL_OFFSETS) {
      for (const angle of LABEL_ANGLES) {
        const direction = L.point(Math.cos(angle), Math.sin(angle));
        const clearance = Math.min(reach.x / Math.abs(direction.x), reach.y / Math.abs(direction.y));
        const center = bounds.getCenter().add(direction.multiplyBy(clearance + offset));
        const box = L.bounds(center.subtract(halfSize), center.add(halfSize));
        if (!mapBounds.contains(box) || obstacles.some((obstacle) => obstacle.overlaps(box))) continue;
        obstacles.push(box);
        const position = map.containerPointToLatLng(center);
        const icon = L.divIcon({ html: createElement("span", number), className: "number-label", iconSize: halfSize.multiplyBy(2) });
        const marker = L.marker(position, { icon, keyboard: false }).on("click", () => selectRow(row, false));
        marker.addTo(labelLayer).getElement().style.color = data.colors[row];
        L.polyline([position, getCenter(row)], { color: "#23262b", weight: 0.8, interactive: false }).addTo(labelLayer).bringToBack();
        return;
      }
    }
  }

  function updateMap() {
    updatePictures();
    clusterLayer.clearLayers();
    labelLayer.clearLayers();
    const viewBounds = map.getBounds();
    const isInView = (row) => viewBounds.intersects(clusterBounds[row]);
    const listedRows = new Set([...getPageRows(), state.selectedRow].filter((row) => row !== null && isInView(row)));
    const otherRows = allRows.filter((row) => !listedRows.has(row) && isInView(row)).slice(0, MAX_DRAWN_COUNT);
    for (const row of otherRows) drawCluster(row, false);
    for (const row of [...listedRows].reverse()) drawCluster(row, true);
    const screenBounds = [...listedRows].map((row) => computeScreenBounds(row)[0]);
    const zoomButtons = L.bounds([0, 0], [50, 84]);
    const obstacles = [zoomButtons, ...screenBounds];
    [...listedRows].forEach((row, index) => placeLabel(row, screenBounds[index], obstacles));
  }

  function createGeoLink(row, text) {
    return createElement("a", text, { href: data.geoLinks[row] });
  }

  function createPopupContent(row) {
    const [number, name] = data.numbersAndNames[row];
    const content = createElement("div");
    const firstColumn = name ? 2 : 1;
    const facts = data.rows[row].map((text, column) => text && `${data.titles[column]}: ${text}`);
    const summary = facts.slice(firstColumn).filter(Boolean).slice(0, 3).join(" · ");
    const links = createElement("p");
    if (getElement(`card-${row}`)) links.append(createElement("a", "Details", { href: `#card-${row}` }), " · ");
    if (data.geoLinks.length) links.append(createGeoLink(row, "Open in a map app"));
    content.append(createElement("b", `#${number} ${name}`), createElement("p", summary), links);
    return content;
  }

  function selectRow(row, shouldZoom) {
    state.selectedRow = row;
    if (shouldZoom) {
      const closeUp = pictures.find((picture) => picture.row === String(row));
      const fittedZoom = map.getBoundsZoom(clusterBounds[row].pad(1));
      map.setView(getCenter(row), closeUp ? closeUp.zoom + 0.25 : Math.min(fittedZoom, 20), { animate: false });
      map.getContainer().scrollIntoView({ block: "nearest" });
    } else if (state.rows.includes(row)) {
      state.page = Math.floor(state.rows.indexOf(row) / pageSize);
      updateTable();
    }
    markSelectedRow();
    updateMap();
    const top = L.latLng(clusterBounds[row].getNorth(), getCenter(row).lng);
    L.popup({ maxWidth: 240, offset: [0, 2] }).setLatLng(top).setContent(createPopupContent(row)).openOn(map);
  }

  // The table.

  const table = getElement("ranking");
  const headings = table ? [...table.tHead.rows[0].cells] : [];

  function createTableRow(row) {
    const element = createElement("tr");
    element.dataset.row = row;
    data.rows[row].forEach((text, column) => {
      element.append(createElement("td", text, { className: headings[column].className }));
    });
    const swatch = createElement("i", chanceRows.has(row) ? "○" : "●");
    swatch.style.color = data.colors[row];
    const button = createElement("button", data.rows[row][0], { type: "button" });
    button.setAttribute("aria-label", `Show ${data.numbersAndNames[row].join(" ")} on the map`);
    element.cells[0].replaceChildren(swatch, button);
    if (data.geoLinks.length) element.insertCell().append(createGeoLink(row, "Go"));
    return element;
  }

  function markSelectedRow() {
    for (const element of table.tBodies[0].rows) {
      if (Number(element.dataset.row) === state.selectedRow) element.setAttribute("aria-current", "true");
      else element.removeAttribute("aria-current");
    }
  }

  function updateTable() {
    const rows = getPageRows();
    const start = state.page * pageSize;
    table.tBodies[0].replaceChildren(...rows.map(createTableRow));
    markSelectedRow();
    getElement("pager").hidden = state.rows.length <= pageSize;
    getElement("page-range").textContent = `${start + 1} to ${start + rows.length} of ${state.rows.length.toLocaleString("en")}`;
    getElement("previous-page").disabled = state.page === 0;
    getElement("next-page").disabled = start + pageSize >= state.rows.length;
    headings.forEach((heading, column) => {
      if (column === state.sortColumn) heading.setAttribute("aria-sort", state.isDescending ? "descending" : "ascending");
      else heading.removeAttribute("aria-sort");
    });
  }

  function showRows(rows) {
    const { sortColumn: column, isDescending } = state;
    const collator = new Intl.Collator("en", { numeric: true });
    const compareRows = (a, b) => {
      const [keyA, keyB] = [data.sortKeys[a][column], data.sortKeys[b][column]];
      // A cell without a number, such as a suppressed one, comes last in both directions.
      if ((keyA === null) !== (keyB === null)) return keyA === null ? 1 : -1;
      const difference = keyA === null ? collator.compare(data.rows[a][column], data.rows[b][column]) : keyA - keyB;
      return (isDescending ? -difference : difference) || a - b;
    };
    state.rows = [...rows].sort(compareRows);
    showPage(0);
  }

  function showPage(page) {
    state.page = page;
    updateTable();
    updateMap();
  }

  function showDistrict(value) {
    const district = data.districts[value];
    getElement("district-summary").textContent = district?.summary ?? "";
    state.selectedRow = null;
    map.closePopup();
    fitBounds(district?.bounds ?? data.bounds);
    showRows(district?.rows ?? allRows);
  }

  function fitBounds(bounds) {
    map.fitBounds(toLatLngBounds(bounds), { padding: [16, 16], animate: false, maxZoom: pictures.at(-1).zoom + 1 });
  }

  function connectTable() {
    if (data.geoLinks.length) table.tHead.rows[0].append(createElement("th", "Map", { scope: "col", className: "faint" }));
    headings.forEach((heading, column) => {
      heading.addEventListener("click", () => {
        const startsDescending = column > 0 && heading.className === "number";
        state.isDescending = column === state.sortColumn ? !state.isDescending : startsDescending;
        state.sortColumn = column;
        showRows(state.rows);
      });
    });
    table.tBodies[0].addEventListener("click", ({ target }) => {
      if (!target.closest("a")) selectRow(Number(target.closest("tr").dataset.row), true);
    });
    getElement("previous-page").addEventListener("click", () => showPage(state.page - 1));
    getElement("next-page").addEventListener("click", () => showPage(state.page + 1));
    getElement("district")?.addEventListener("change", ({ target }) => showDistrict(target.value));
    for (const button of document.querySelectorAll("article button")) {
      button.hidden = false;
      button.addEventListener("click", () => selectRow(Number(button.closest("article").dataset.row), true));
    }
    updateTable();
  }

  if (table) connectTable();
  fitBounds(data.bounds);
  map.on("moveend", updateMap);
  updateMap();
  // Paper has another size than the screen, and the map must show the same area on it.
  let boundsBeforePrinting = null;
  window.addEventListener("beforeprint", () => {
    boundsBeforePrinting = map.getBounds();
  });
  window.matchMedia("print").addEventListener("change", () => {
    const bounds = boundsBeforePrinting ?? map.getBounds();
    map.invalidateSize({ animate: false }).fitBounds(bounds, { animate: false });
  });
})();
