const record = JSON.parse($.record);
return forMember(record, '\n\n' + config.format + '\n' + asText(record.offered ?? config.tools));
