((inputs,config,result)=>{function r({context:n,choice:t}){return{context:n,choice:t}}result=r(inputs,config);return result})
