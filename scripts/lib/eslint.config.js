const browserNames = [
  "devicePixelRatio", "document", "getComputedStyle", "innerHeight", "innerWidth", "matchMedia",
  "Option", "ResizeObserver", "window",
];

module.exports = [
  require("@eslint/js").configs.recommended,
  {
    languageOptions: {
      sourceType: "script",
      globals: Object.fromEntries(browserNames.map((name) => [name, "readonly"])),
    },
    rules: {
      curly: "error",
      eqeqeq: "error",
      "max-len": ["error", 100],
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      semi: "error",
      // Names from a profiled program must never be parsed as markup.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
      ],
    },
  },
];
