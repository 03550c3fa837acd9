import js from '@eslint/js';

// No globals are declared, so a script can use only the language's own and what it imports.
export default [{ ignores: ['bundle/'] }, js.configs.recommended, { rules: { eqeqeq: 'error' } }];
