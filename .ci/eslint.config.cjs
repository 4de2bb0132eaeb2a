const { configs } = require('@eslint/js');

const globals = (...names) => ({ globals: Object.fromEntries(names.map((name) => [name, 'readonly'])) });

module.exports = [
  configs.recommended,
  { ignores: ['src/ui/page/**'], languageOptions: globals('process', '__dirname', 'URL') },
  {
    files: ['src/ui/page/**/*.mjs'],
    languageOptions: globals('AbortController', 'addEventListener', 'document', 'fetch', 'location', 'sessionStorage', 'setTimeout'),
  },
];
