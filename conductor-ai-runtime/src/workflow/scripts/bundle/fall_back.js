((inputs,config,result)=>{function n({failure:r,retried:t}){return r==="lasting"||t!=="COMPLETED"}result=n(inputs,config);return result})
