function [result, details] = call_gateway(caller, command, inputs, pairs, in_matlab_wording)
%CALL_GATEWAY Run a command through the gateway, and raise its failure as an error.
    [result, details] = gateway(command, inputs, pairs, in_matlab_wording);
    if isfield(details, 'error')
        fail(caller, details.status, details.error);
    end
end
