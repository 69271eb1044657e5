/* exported byId, make, percent, signedPoints, duration, baseName, printable, shorten, cssColour,
   themeColour, fitCanvas, shareList */
"use strict";

const byId = (id) => document.getElementById(id);

/** Names come from the profiled programs. They enter the page only here, and only as text. */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
const signedPoints = (change) => `${change > 0 ? "+" : ""}${(100 * change).toFixed(2)}`;
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
const cssColour = (rgb) => `#${rgb.toString(16).padStart(6, "0")}`;
const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(name);

function duration(ns) {
  const units = [[3600e9, "h"], [60e9, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
  const [size, unit] = units.find(([each]) => ns >= each * (each > 1e9 ? 3 : 1)) ?? [1, "ns"];
  return ns ? `${Number((ns / size).toPrecision(4))} ${unit}` : "0 s";
}

function printable(text) {
  const spell = (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`;
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, spell);
}

/** Gives up parameter and template lists first, then outer scopes, and last the end. */
function shorten(name, length) {
  let text = name;
  for (let pass = 0; pass < 12 && text.length > length; pass++) {
    text = text.replace(/(?<=[\w\0])(?:<[^<>()]*>|\([^<>()]*\))/g, "\0");
  }
  text = text.replace(/\0+/g, "");
  while (text.length > length && /^[\w ]+::/.test(text)) {
    text = text.slice(text.indexOf("::") + 2);
  }
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

/** Clears a canvas and returns a context that draws in CSS pixels at the screen's resolution. */
function fitCanvas(canvas, width, height) {
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
  }
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

/** A heading and the heaviest few of a map from text to weight, or nothing if that is empty. */
function shareList(heading, weights, whole, limit) {
  const heaviest = [...weights].filter(([, weight]) => weight).sort((a, b) => b[1] - a[1]);
  const rows = heaviest.slice(0, limit).map(([text, weight]) => {
    const figure = make("b", "heat", percent(weight, whole));
    figure.style.setProperty("--part", percent(weight, heaviest[0][1]));
    return Object.assign(make("div", "share", figure, make("span", "", text)), { title: text });
  });
  return rows.length ? [make("h3", "", heading), ...rows] : [];
}
