((inputs,config,result)=>{function r({statuses:t}){return Array.from(t??[]).some(n=>/^(SCHEDULED|IN_PROGRESS|CANCELED)$/.test(n))}result=r(inputs,config);return result})
