return String(config.indexOf($.human_output.get('selected')));
